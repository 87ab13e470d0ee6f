#include "events/journal/kafka/client.hpp"

#include <syslog.h>

#include <array>
#include <future>
#include <mutex>
#include <thread>

#include <spdlog/spdlog.h>

namespace waybill::kafka {
namespace {

constexpr std::chrono::milliseconds close_timeout{700};

Properties merge_properties(const KafkaSettings& settings, const Client::Role& role) {
  Properties properties = {{"client.id", "waybill"},
                           {"socket.nagle.disable", "true"},
                           {"socket.keepalive.enable", "true"},
                           {"socket.timeout.ms", "10000"},
                           {"reconnect.backoff.max.ms", "1000"},
                           {"log.connection.close", "false"}};
  for (const auto& [name, value] : role.defaults) properties[name] = value;
  for (const auto& [name, value] : settings.properties) {
    const auto required = role.required.find(name);
    if (required != role.required.end() && required->second != value) {
      throw std::invalid_argument(
          fmt::format("[{}] sets {}, which is reserved by waybill; remove it", settings.table_name, name));
    }
    properties[name] = value;
  }
  properties["bootstrap.servers"] = settings.brokers;
  properties["allow.auto.create.topics"] = "false";
  return properties;
}

}  // namespace

void check_error(rd_kafka_resp_err_t error, const std::string& operation) {
  if (error) throw std::runtime_error(fmt::format("cannot {}: {}", operation, rd_kafka_err2str(error)));
}

Queue::Queue(rd_kafka_queue_t* handle, std::function<void()> on_ready)
    : handle_(handle), on_ready_(std::move(on_ready)) {
  if (!on_ready_) return;
  rd_kafka_queue_cb_event_enable(
      handle_, [](rd_kafka_t*, void* queue) { static_cast<Queue*>(queue)->on_ready_(); }, this);
}

Queue::~Queue() {
  rd_kafka_queue_cb_event_enable(handle_, nullptr, nullptr);
  rd_kafka_queue_destroy(handle_);
}

struct Client::Log {
  static void write(const rd_kafka_t* client, int level, const char* facility, const char* text) {
    auto* log = static_cast<Log*>(rd_kafka_opaque(client));
    if (!log) return;
    const std::string_view kind = facility;
    std::string_view line = text;
    if (line.starts_with("[thrd:")) line.remove_prefix(std::min(line.find("]: ") + 3, line.size()));

    const std::lock_guard lock(log->mutex);
    if (log->closed) return;
    if (kind == "FAIL") log->last_error = line;
    // Every client logs the same configuration warnings and connection failures. The operation that fails
    // reports the cause once.
    const bool is_noise = kind == "CONFWARN" || kind == "FAIL" || kind == "ERROR" || level > LOG_WARNING;
    spdlog::log(level == LOG_DEBUG ? spdlog::level::info
                : is_noise         ? spdlog::level::debug
                                   : spdlog::level::warn,
                "kafka: {}", line);
  }

  std::mutex mutex;
  std::string last_error;
  /// The client may outlive the logger.
  bool closed = false;
};

Client::Client(const KafkaSettings& settings, const Role& role) : log_(std::make_unique<Log>()) {
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  std::array<char, 512> error{};
  for (const Properties& properties : {merge_properties(settings, role), role.required}) {
    for (const auto& [name, value] : properties) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size())) {
        throw std::invalid_argument(fmt::format("[{}] {}: {}", settings.table_name, name, error.data()));
      }
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), log_.get());
  rd_kafka_conf_set_log_cb(conf.get(), Log::write);
  rd_kafka_conf_set_events(conf.get(), role.events);
  rd_kafka_conf_t* released_conf = conf.release();
  handle_ = rd_kafka_new(role.type, released_conf, error.data(), error.size());
  if (!handle_) {
    conf.reset(released_conf);
    throw std::invalid_argument(fmt::format("[{}]: {}", settings.table_name, error.data()));
  }
}

Client::~Client() {
  {
    const std::lock_guard lock(log_->mutex);
    log_->closed = true;
  }
  if (rd_kafka_type(handle_) == RD_KAFKA_PRODUCER) {
    rd_kafka_purge(handle_,
                   RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
  }
  std::packaged_task<void()> close([handle = handle_, log = std::move(log_)] { rd_kafka_destroy(handle); });
  const auto closed = close.get_future();
  std::thread(std::move(close)).detach();
  closed.wait_for(close_timeout);
}

Topic Client::open_topic(const std::string& name) const {
  Topic topic(rd_kafka_topic_new(handle_, name.c_str(), nullptr));
  if (!topic) check_error(rd_kafka_last_error(), "use topic " + name);
  return topic;
}

Metadata Client::fetch_metadata(rd_kafka_topic_t* topic, int timeout_ms) const {
  const rd_kafka_metadata_t* metadata = nullptr;
  return Metadata(rd_kafka_metadata(handle_, 0, topic, &metadata, timeout_ms) ? nullptr : metadata);
}

std::string Client::get_last_error() const {
  const std::lock_guard lock(log_->mutex);
  return log_->last_error;
}

}  // namespace waybill::kafka
