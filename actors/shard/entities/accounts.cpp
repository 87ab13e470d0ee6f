#include "actors/shard/entities/accounts.hpp"

namespace waybill {

void Accounts::load(Entity account) {
  track_hold_expiry(account);
  AccountKey key = make_account_key(account);
  accounts_[std::move(key)] = std::move(account);
}

const Entity* Accounts::find(const Entity& key) const {
  const auto found = accounts_.find(make_account_key(key));
  return found == accounts_.end() ? find_built_in_account(key.subject, key.name) : &found->second;
}

Reply Accounts::handle_change(const Request& request, schema::ChangeEntityT& body) {
  const AccountKey key = make_account_key(*body.entity);
  const bool was_stored = accounts_.contains(key);
  const ChangeContext context{time_.now, request.by};
  const bool is_hold_change = body.verb == ChangeType::hold || body.verb == ChangeType::release;
  if (is_hold_change && body.entity->subject == EntityType::service) {
    const CommitLog::Step step(log_);
    for (const EntityChange& change :
         decide_service_hold(accounts_, body.verb, std::move(*body.entity), body.reason, body.until, context))
      record_change(change);
  } else {
    record_change(decide_account(accounts_, body.verb, std::move(*body.entity), context, shard_count_));
  }
  const auto account = accounts_.find(key);
  return account == accounts_.end() ? Reply{} : make_entity_reply(account->second, !was_stored);
}

void Accounts::release_expired_holds(std::size_t count_max) {
  for (; count_max > 0 && !hold_expiries_.empty() && hold_expiries_.begin()->first <= time_.now;
       --count_max) {
    const Entity& service = accounts_.at(hold_expiries_.begin()->second);
    record_change(
        decide_service_hold(accounts_, ChangeType::release, service, "the hold has expired", 0, {time_.now})
            .at(0));
  }
}

std::optional<Timestamp> Accounts::get_next_hold_expiry() const {
  return hold_expiries_.empty() ? std::nullopt : std::optional(hold_expiries_.begin()->first);
}

void Accounts::record_change(const EntityChange& change) {
  log_.append(FrameKind::change, change);
  const AccountKey key = make_account_key(*change.entity);
  Entity& account = accounts_[key];
  if (account.runtime_state) hold_expiries_.erase({account.runtime_state->hold_until, key});
  if (change.verb == ChangeType::remove) return void(accounts_.erase(key));
  apply(account, change);
  track_hold_expiry(account);
}

void Accounts::track_hold_expiry(const Entity& account) {
  if (const Timestamp until = account.runtime_state->hold_until)
    hold_expiries_.emplace(until, make_account_key(account));
}

}  // namespace waybill
