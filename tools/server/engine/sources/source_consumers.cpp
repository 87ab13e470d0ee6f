#include "tools/server/engine/sources/source_consumers.hpp"

#include <chrono>
#include <thread>
#include <variant>

#include <fmt/format.h>
#include <pthread.h>

#include "actors/node/node.hpp"
#include "events/journal/kafka/topic_reader.hpp"
#include "events/support/mailbox.hpp"
#include "projections/entities/account_cache.hpp"
#include "tools/server/engine/sources/source_session.hpp"

namespace waybill {
namespace {

constexpr std::chrono::milliseconds source_ownership_check_interval{50};
constexpr std::chrono::milliseconds source_retry_delay{1'000};

}  // namespace

class SourceConsumers::Consumer {
 public:
  Consumer(const SourceSettings& settings, std::string group, Node& node, const AccountCache& accounts,
           const Clock& clock)
      : monitor_(settings.name, clock),
        context_{settings, std::move(group), node, accounts, clock, monitor_} {}

  const std::string& name() const { return context_.settings.name; }
  const SourceMonitor& monitor() const { return monitor_; }

  void start() { thread_ = std::thread(&Consumer::run, this); }
  void request_stop() { stop_signal_.close(); }
  void join() {
    if (thread_.joinable()) thread_.join();
  }

 private:
  void run() {
    pthread_setname_np(pthread_self(), "source");
    while (!stop_signal_.wait_for_close(source_ownership_check_interval)) {
      const ShardId shard = get_shard();
      if (!should_consume(shard)) {
        monitor_.set_state(schema::SourceState::stopped);
        continue;
      }
      try {
        run_session(shard);
      } catch (const std::exception& error) {
        if (!should_consume(shard)) continue;
        monitor_.set_state(schema::SourceState::error, error.what());
        stop_signal_.wait_for_close(source_retry_delay);
      }
    }
    monitor_.set_state(schema::SourceState::stopped);
  }

  void run_session(ShardId shard) {
    const std::string& domain = context_.settings.domain;
    if (!context_.accounts.has_domain(domain))
      throw std::runtime_error(fmt::format("domain {} does not exist", domain));
    if (monitor_.get_status().state == schema::SourceState::stopped)
      monitor_.set_state(schema::SourceState::starting);
    run_source_session(context_, shard, [&] { return should_consume(shard); });
  }

  /// A domain that does not exist has a shard too, whose owner reports the error.
  ShardId get_shard() const { return context_.accounts.get_placement(context_.settings.domain)->home_shard; }

  bool should_consume(ShardId shard) const {
    return !stop_signal_.is_closed() && shard == get_shard() && context_.node.owns_shard(shard);
  }

  SourceMonitor monitor_;
  SourceContext context_;
  Mailbox<std::monostate> stop_signal_;
  std::thread thread_;
};

SourceConsumers::SourceConsumers(const std::vector<SourceSettings>& sources, std::string_view group_prefix,
                                 Node& node, const AccountCache& accounts, const Clock& clock)
    : settings_(sources), node_(node) {
  for (const SourceSettings& source : sources) {
    kafka::TopicReader::check_settings(source.kafka);
    consumers_.push_back(std::make_unique<Consumer>(
        source, fmt::format("{}.source.{}", group_prefix, source.name), node, accounts, clock));
  }
}

SourceConsumers::~SourceConsumers() { stop(); }

void SourceConsumers::start() {
  for (const auto& consumer : consumers_) consumer->start();
}

void SourceConsumers::request_stop() {
  for (const auto& consumer : consumers_) consumer->request_stop();
}

void SourceConsumers::stop() {
  request_stop();
  for (const auto& consumer : consumers_) consumer->join();
}

schema::SourceStatusT SourceConsumers::get_status(std::string_view name) const {
  const auto found = std::ranges::find(consumers_, name, &Consumer::name);
  schema::SourceStatusT status;
  if (found != consumers_.end()) {
    status = (*found)->monitor().get_status();
  } else {
    status.last_error =
        fmt::format("node {} owns the domain's home shard, but its configuration has no source {}",
                    node_.settings().name, name);
  }
  status.node = node_.settings().name;
  return status;
}

}  // namespace waybill
