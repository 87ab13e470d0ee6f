// The rules for partners. `apply` in events/entity/entity.hpp folds the changes.
#pragma once

#include <optional>

#include "events/calendar/calendar.hpp"
#include "events/entity/entity.hpp"
#include "events/partner/commands.hpp"

namespace waybill {

/// Returns nothing if the command changes nothing.
std::optional<EntityChange> decide_partner(const Entity& partner, const PartnerCommand& command,
                                           const ChangeContext& context);

// These throw a RequestError.

/// `current` is null for a new partner. The change keeps the credentials that `requested` omits, and removes
/// those that it gives as empty.
EntityChange decide_partner_put(const Entity* current, Entity requested, const ChangeContext& context);
/// `schedule` names one that delivers to the partner, or is empty.
EntityChange decide_partner_removal(const Entity& partner, std::size_t unfinished_count,
                                    std::string_view schedule, const ChangeContext& context);
/// For a put that was computed from `expected`. `current` is null if the partner has been deleted.
void check_partner_matches(const Entity* current, const Entity& expected);
/// For a delivery to the partner `name`.
void check_has_url(std::string_view name, const schema::PartnerT& settings);
/// For a user's release.
void check_can_release(const Entity& partner);
/// The times at which the partner's window opens. Nothing if it is always open.
std::optional<Calendar> make_window_calendar(const schema::PartnerT& settings);

}  // namespace waybill
