#include "actors/shard/state/alert_digests.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/support/id_text.hpp"

namespace waybill {
namespace {

/// Outside the home shard, a flood causes one request for each subject in this time.
constexpr Millis alert_forward_delay_ms = 1'000;

/// Of an Alert with its longest name and reason, or of the rest of a digest's Change.
constexpr std::size_t stored_alert_bytes_max = 1'024;

std::string make_open_key(std::string_view domain, const AlertDigest& digest, const Alert& alert) {
  const bool is_matched = !digest.subscriber.empty();
  return fmt::format("{}/{}/{}/{}/{}", domain, digest.type, is_matched,
                     EnumNameSubject(is_matched ? digest.subscriber_type : alert.subject),
                     is_matched ? digest.subscriber : alert.name);
}

std::string make_open_key(const Entity& digest) {
  return make_open_key(digest.domain, *digest.alert_digest, *digest.alert_digest->alerts.at(0));
}

}  // namespace

void AlertDigests::load(Entity digest) {
  const std::string name = digest.name;
  if (digest.alert_digest->subscriber.empty()) {
    // It stays closed, since it may have been forwarded or partly distributed already.
    digest.alert_digest->due_at = time_.now;
  } else {
    open_names_[make_open_key(digest)] = name;
  }
  due_times_.emplace(digest.alert_digest->due_at, name);
  digests_.emplace(name, std::move(digest));
}

void AlertDigests::raise_alert(std::string_view domain, std::string_view type, Alert alert) {
  const bool is_home_shard = context_.node.get_placement(domain)->home_shard == context_.id;
  if (is_home_shard && subscribers_.list_subscribers(domain, type, make_alert_attributes(alert)).empty())
    return;
  if (!alert.first_at) alert.first_at = alert.last_at = time_.now;
  AlertDigest settings;
  settings.type = type;
  settings.due_at = time_.now + (is_home_shard ? 0 : alert_forward_delay_ms);
  add_to_open_digest(domain, std::move(settings), alert);
}

void AlertDigests::add_for_subscriber(std::string_view domain, std::string_view type,
                                      const Subscriber& subscriber, const Alert& alert, Timestamp due_at) {
  AlertDigest settings;
  settings.type = type;
  settings.subscriber = subscriber.name;
  settings.subscriber_type = subscriber.type;
  settings.due_at = due_at;
  add_to_open_digest(domain, std::move(settings), alert);
}

void AlertDigests::add_to_open_digest(std::string_view domain, AlertDigest settings, const Alert& alert) {
  const auto [open, is_new] = open_names_.try_emplace(make_open_key(domain, settings, alert));
  std::string& name = open->second;
  if (is_new) {
    name = format_id(log_.allocate_task_id(time_.now));
    due_times_.emplace(settings.due_at, name);
    Entity& created = digests_[name];
    created.subject = EntityType::alert_digest;
    created.domain = domain;
    created.name = name;
    created.alert_digest = std::make_unique<AlertDigest>(std::move(settings));
  }
  const Entity& digest = digests_.at(name);
  add_alert(*digest.alert_digest, alert) ? write_change(ChangeType::put, digest) : defer_change(digest);
}

std::optional<Entity> AlertDigests::close_due_digest(Millis retry_ms) {
  if (get_next_due().value_or(never) > time_.now) return std::nullopt;
  const Entity& digest = digests_.at(due_times_.begin()->second);
  due_times_.erase(due_times_.begin());
  digest.alert_digest->due_at = time_.now + retry_ms;
  due_times_.emplace(digest.alert_digest->due_at, digest.name);
  if (const auto open = open_names_.find(make_open_key(digest));
      open != open_names_.end() && open->second == digest.name)
    open_names_.erase(open);
  return digest;
}

void AlertDigests::remove_digest(const std::string& name) {
  const auto removed = digests_.extract(name);
  if (!removed) return;
  due_times_.erase({removed.mapped().alert_digest->due_at, name});
  write_change(ChangeType::remove, removed.mapped());
}

void AlertDigests::advance_cursor(const std::string& name, const Subscriber& subscriber) {
  const Entity& digest = digests_.at(name);
  digest.alert_digest->cursor = make_fan_out_cursor(subscriber);
  defer_change(digest);
}

TaskId AlertDigests::get_oldest_unmatched(std::string_view domain) const {
  const auto oldest = std::ranges::find_if(digests_, [&](const auto& entry) {
    return entry.second.domain == domain && entry.second.alert_digest->subscriber.empty();
  });
  return parse_id(oldest->first).value();
}

std::optional<Timestamp> AlertDigests::get_next_due() const {
  return due_times_.empty() ? std::nullopt : std::optional(due_times_.begin()->first);
}

void AlertDigests::defer_change(const Entity& digest) {
  if (!unwritten_names_.insert(digest.name).second) return;
  log_.defer_write((digest.alert_digest->alerts.size() + 1) * stored_alert_bytes_max,
                   [this, name = digest.name] {
                     if (unwritten_names_.contains(name)) write_change(ChangeType::put, digests_.at(name));
                   });
}

void AlertDigests::write_change(ChangeType type, const Entity& digest) {
  unwritten_names_.erase(digest.name);
  log_.append(FrameKind::change, make_change(type, digest, {time_.now}));
}

}  // namespace waybill
