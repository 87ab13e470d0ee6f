#include "actors/shard/messages/alert_dispatcher.hpp"

#include <algorithm>

#include "events/support/id_text.hpp"

namespace waybill {
namespace {

/// A subscriber gets this many alerts of a type in a window. One digest at its end has the others.
constexpr int window_alerts_max = 5;
constexpr Millis alert_window_ms = 60'000;
/// Longer than a request waits for its shard's new owner.
constexpr Millis alert_forward_retry_ms = 30'000;

Request make_digest_request(ChangeType type, Entity digest) {
  std::string domain = digest.domain;
  schema::ChangeEntityT change;
  change.verb = type;
  change.entity = std::make_unique<Entity>(std::move(digest));
  return make_request(std::move(domain), std::string(by_server), std::move(change));
}

}  // namespace

void AlertDispatcher::dispatch_due_alerts(std::size_t digest_count_max) {
  for (std::size_t digest_count = 0; digest_count < digest_count_max; ++digest_count) {
    std::optional<Entity> entity = digests_.close_due_digest(alert_forward_retry_ms);
    if (!entity) break;
    const AlertDigest& digest = *entity->alert_digest;
    if (const ShardId home_shard = context_.node.get_placement(entity->domain)->home_shard;
        home_shard != context_.id && digest.subscriber.empty()) {
      forward_digest(std::move(*entity), home_shard);
    } else if (digest.subscriber.empty()) {
      distribute_alert(*entity);
      digests_.remove_digest(entity->name);
    } else {
      const CommitLog::Step step(log_);
      const Subscriber subscriber{digest.subscriber_type, digest.subscriber};
      const auto is_subscribed = [&](const auto& alert) {
        return std::ranges::binary_search(
            subscribers_.list_subscribers(entity->domain, digest.type, make_alert_attributes(*alert)),
            subscriber);
      };
      if (std::ranges::any_of(digest.alerts, is_subscribed))
        create_alert_task(entity->domain, subscriber, digest);
      digests_.remove_digest(entity->name);
    }
  }
}

void AlertDispatcher::handle_change(const schema::ChangeEntityT& change) {
  const Entity& entity = *change.entity;
  if (change.verb == ChangeType::remove) return digests_.remove_digest(entity.name);
  const CommitLog::Step step(log_);
  if (receipts_.add_digest(entity))
    digests_.raise_alert(entity.domain, entity.alert_digest->type, *entity.alert_digest->alerts.at(0));
}

void AlertDispatcher::forward_digest(Entity digest, ShardId home_shard) {
  digest.alert_receipts = std::make_unique<schema::AlertReceiptsT>();
  digest.alert_receipts->pending_from = digests_.get_oldest_unmatched(digest.domain);
  auto acknowledge = [send = context_.send_request, shard = context_.id, digest](const Reply& reply) {
    if (!reply.problem) send(shard, make_digest_request(ChangeType::remove, digest), [](const Reply&) {});
  };
  // Deferred, so that no alert reports a failure that is not stored.
  log_.defer_reply(
      [send = context_.send_request, home_shard, digest = std::move(digest),
       acknowledge = std::move(acknowledge)](const Reply& stored) {
        if (!stored.problem) send(home_shard, make_digest_request(ChangeType::put, digest), acknowledge);
      },
      {});
}

void AlertDispatcher::distribute_alert(const Entity& unmatched) {
  const std::string &domain = unmatched.domain, &type = unmatched.alert_digest->type;
  const Alert& alert = *unmatched.alert_digest->alerts.at(0);
  std::vector<Subscriber> recipients =
      subscribers_.list_subscribers(domain, type, make_alert_attributes(alert));
  remove_served_subscribers(recipients, unmatched.alert_digest->cursor.get());
  for (const Subscriber& subscriber : recipients) {
    // A partner would learn of its own hold only after the release.
    if (alert.tasks.empty() && subscriber == Subscriber{alert.subject, alert.name}) continue;
    const CommitLog::Step step(log_);
    digests_.advance_cursor(unmatched.name, subscriber);
    Window& window = get_window({domain, type, subscriber});
    if (window.alert_count == window_alerts_max) {
      digests_.add_for_subscriber(domain, type, subscriber, alert, window.end);
      continue;
    }
    ++window.alert_count;
    AlertDigest digest;
    digest.type = type;
    add_alert(digest, alert);
    create_alert_task(domain, subscriber, digest);
  }
}

void AlertDispatcher::create_alert_task(const std::string& domain, const Subscriber& subscriber,
                                        const AlertDigest& digest) {
  schema::SubmissionT message;
  message.content = format_alert_document(domain, digest);
  message.has_content = true;
  message.spec = std::make_unique<schema::TaskSpecT>();
  message.spec->message_type = digest.type;
  message.spec->document = std::make_unique<schema::DocumentT>(schema::DocumentT{
      .id = "msg_" + format_id(log_.allocate_task_id(time_.now)), .content_type = "application/json"});
  publisher_.create_tasks(domain, message, {&subscriber, 1}, by_server);
}

AlertDispatcher::Window& AlertDispatcher::get_window(WindowKey key) {
  for (; !window_order_.empty() && window_order_.front()->second.end <= time_.now; window_order_.pop_front())
    windows_.erase(window_order_.front());
  const auto [window, is_new] = windows_.try_emplace(std::move(key), time_.now + alert_window_ms);
  if (is_new) window_order_.push_back(window);
  return window->second;
}

}  // namespace waybill
