// Claims the jobs of one service for a local executor, round-robin across the shards.
#pragma once

#include <deque>
#include <optional>

#include "actors/node/local_attempts.hpp"
#include "actors/shard/state/rate_window.hpp"

namespace waybill {

/// It watches each source, and claims only as many jobs as it has free slots. It runs on the main loop.
class ServiceRunner {
 public:
  ServiceRunner(Node& node, const NodeContext& context, LocalAttempts& attempts, std::string service,
                std::uint32_t concurrency, Executor& executor);

  void start();
  void stop() { is_stopped_ = true; }
  /// Follows a change of the service's settings, or of a domain's shard.
  void update_settings();
  /// The executor has finished an attempt.
  void release_slot();

  const Executor& executor() const { return executor_; }
  bool is_claiming() const { return is_claiming_; }

 private:
  enum class Watch { off, waiting, has_work };
  /// A domain that may use the service's command. For any other executor, all the domains of a shard.
  struct Source {
    ShardId shard;
    std::string domain;
    Watch watch = Watch::off;
    /// Only the latest watch counts.
    std::uint64_t last_watch_id = 0;
    /// False once the domain may no longer use the command.
    bool is_enabled = true;
  };

  void update_command_sources(const std::vector<std::string>& domains);
  void update_command_limits(const ServiceSettings& settings);
  void send_claim(const Source& source, std::uint32_t max, Millis wait_ms, ReplyHandler reply);
  void watch_source(Source& source);
  void claim_next();
  void handle_claim_reply(Source& source, std::uint32_t requested_count, Reply reply);

  Node& node_;
  const NodeContext& context_;
  LocalAttempts& attempts_;
  std::string service_;
  bool is_command_ = false;
  std::uint32_t concurrency_;
  std::uint32_t running_count_ = 0;
  Executor& executor_;
  std::optional<schema::RateT> rate_;
  RateWindow starts_;

  /// None is removed, because pending claims refer to them.
  std::deque<Source> sources_;
  std::size_t last_served_ = 0;
  bool is_claiming_ = false;
  bool is_started_ = false, is_stopped_ = false;
  std::unique_ptr<Timer> retry_timer_, rate_timer_;
};

}  // namespace waybill
