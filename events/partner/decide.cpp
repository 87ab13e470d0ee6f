#include "events/partner/decide.hpp"

#include <algorithm>

#include "events/entity/errors.hpp"
#include "events/partner/allowed_types.hpp"
#include "events/partner/as2_settings.hpp"
#include "events/support/buffers.hpp"

namespace waybill {
namespace {

/// With more, only an operator ends the hold.
constexpr std::size_t gap_tasks_max = 200;

/// One overload for each command.
class PartnerDecider {
 public:
  using Result = std::optional<EntityChange>;

  PartnerDecider(const Entity& partner, const ChangeContext& context)
      : partner_(partner), state_(*partner.runtime_state), context_(context) {}

  Result operator()(const partner_command::Hold& hold) const { return make_hold(hold); }

  Result operator()(const partner_command::Release& release) const {
    if (!state_.held) return std::nullopt;
    return state_.settings_error.empty() ? make_release(release.reason) : make_hold({state_.settings_error});
  }

  Result operator()(const partner_command::Pause& pause) const {
    const Timestamp until = add_saturating(context_.now, pause.duration_ms);
    return pause.duration_ms > 0 && until > state_.paused_until ? Result(make_pause(until)) : std::nullopt;
  }

  Result operator()(partner_command::EndPause) const {
    return state_.paused_until > context_.now ? Result(make_pause(0)) : std::nullopt;
  }

  Result operator()(const partner_command::SetSettingsError& command) const {
    if (command.error == state_.settings_error) return std::nullopt;
    const bool is_held_for_error =
        !state_.settings_error.empty() && state_.hold_reason == state_.settings_error;
    EntityChange change = is_held_until_release() && !is_held_for_error
                              ? make_change(ChangeType::hold, partner_, context_, state_.hold_reason)
                          : command.error.empty() ? make_release("its settings are usable again")
                                                  : make_hold({command.error});
    change.entity->runtime_state->settings_error = command.error;
    return change;
  }

  Result operator()(const partner_command::OpenGap& gap) const {
    if (!partner_.partner->ordered) return std::nullopt;
    std::vector<TaskId> gaps;
    const bool has_other_hold = is_held_until_release() && state_.gap_tasks.empty();
    if (!has_other_hold && state_.gap_tasks.size() < gap_tasks_max) {
      gaps = state_.gap_tasks;
      gaps.push_back(gap.task);
    }
    return make_hold(
        {fmt::format("the partner is ordered, and task {} is {}", format_id(gap.task), gap.status)}, gaps);
  }

  Result operator()(const partner_command::CloseGap& gap) const {
    std::vector<TaskId> gaps = state_.gap_tasks;
    if (!std::erase(gaps, gap.task)) return std::nullopt;
    if (gaps.empty()) return (*this)(partner_command::Release{format_id(gap.task) + " was restarted"});
    return make_hold({fmt::format("the partner is ordered, and task {} has failed", format_id(gaps.back()))},
                     gaps);
  }

  Result operator()(const partner_command::RecordPoll& poll) const {
    if (!partner_.partner->poll || poll.error == state_.poll_error) return std::nullopt;
    EntityChange change = make_change(ChangeType::poll, partner_, context_);
    EntityState& state = *change.entity->runtime_state;
    if (state.poll_error.empty() || poll.error.empty())
      state.poll_failing_since = poll.error.empty() ? 0 : context_.now;
    state.poll_error = poll.error;
    return change;
  }

 private:
  bool is_held_until_release() const { return state_.held && !state_.held_by_breaker; }

  EntityChange make_hold(const partner_command::Hold& hold, const std::vector<TaskId>& gap_tasks = {}) const {
    EntityChange change = make_change(ChangeType::hold, partner_, context_, hold.reason);
    EntityState& state = *change.entity->runtime_state;
    state.held = true;
    state.hold_reason = hold.reason;
    state.hold_until = hold.until;
    state.held_by_breaker = hold.by_breaker;
    state.gap_tasks = gap_tasks;
    return change;
  }

  EntityChange make_release(const std::string& reason) const {
    EntityChange change = make_change(ChangeType::release, partner_, context_, reason);
    *change.entity->runtime_state = {.paused_until = state_.paused_until,
                                     .poll_error = state_.poll_error,
                                     .poll_failing_since = state_.poll_failing_since};
    return change;
  }

  EntityChange make_pause(Timestamp until) const {
    EntityChange change = make_change(ChangeType::pause, partner_, context_);
    change.entity->runtime_state->paused_until = until;
    return change;
  }

  const Entity& partner_;
  const EntityState& state_;
  const ChangeContext& context_;
};

}  // namespace

std::optional<EntityChange> decide_partner(const Entity& partner, const PartnerCommand& command,
                                           const ChangeContext& context) {
  return std::visit(PartnerDecider(partner, context), command);
}

EntityChange decide_partner_put(const Entity* current, Entity requested, const ChangeContext& context) {
  make_window_calendar(*requested.partner);
  inherit_as2_keys(*requested.partner, current ? current->partner.get() : nullptr);
  auto& credentials = requested.partner->credentials;
  if (current) {
    for (const auto& stored : current->partner->credentials) {
      const auto replaces_stored = [&](const auto& sealed) { return sealed->field == stored->field; };
      if (std::ranges::none_of(credentials, replaces_stored)) credentials.push_back(clone(stored));
    }
  }
  std::erase_if(credentials, [](const auto& sealed) { return sealed->box.empty(); });
  merge_subscriptions(*requested.partner, current ? current->partner.get() : nullptr);
  const schema::PartnerT& settings = *requested.partner;
  if (settings.url.empty() && !(settings.subscriptions.empty() && settings.allowed_types.empty()))
    throw make_invalid_field("url", "is required for a partner that has subscriptions or allowed_types");
  check_entity_size(requested);
  if (current) requested.runtime_state = clone(current->runtime_state);
  if (current && !settings.poll) {
    requested.runtime_state->poll_error.clear();
    requested.runtime_state->poll_failing_since = 0;
  }
  return make_change(ChangeType::put, requested, context);
}

EntityChange decide_partner_removal(const Entity& partner, std::size_t unfinished_count,
                                    std::string_view schedule, const ChangeContext& context) {
  if (unfinished_count)
    throw make_entity_in_use(
        partner, fmt::format("{} of its tasks are unfinished; interrupt them first", unfinished_count));
  if (!schedule.empty())
    throw make_entity_in_use(partner, fmt::format("schedule {} delivers to it", schedule));
  return make_change(ChangeType::remove, partner, context);
}

void check_partner_matches(const Entity* current, const Entity& expected) {
  if (current && current->created_at == expected.created_at &&
      pack(*current->partner) == pack(*expected.partner))
    return;
  throw RequestError(
      ErrorKind::conflict, "partner_changed",
      fmt::format("partner {} changed during the request, so nothing was stored; retry it", expected.name));
}

void check_has_url(std::string_view name, const schema::PartnerT& settings) {
  if (!settings.url.empty()) return;
  throw RequestError(ErrorKind::invalid_request, "partner_without_url",
                     fmt::format("partner {} has no url, so nothing can be delivered to it", name));
}

void check_can_release(const Entity& partner) {
  const std::string& error = partner.runtime_state->settings_error;
  if (error.empty()) return;
  throw RequestError(ErrorKind::conflict, "settings_error",
                     fmt::format("partner {} stays held: {}", partner.name, error));
}

std::optional<Calendar> make_window_calendar(const schema::PartnerT& settings) {
  if (!settings.window) return std::nullopt;
  return Calendar::from_cron(settings.window->cron, settings.window->zone, "window.");
}

}  // namespace waybill
