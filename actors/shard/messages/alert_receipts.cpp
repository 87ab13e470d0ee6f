#include "actors/shard/messages/alert_receipts.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/support/id_text.hpp"

namespace waybill {
namespace {

/// They must fit one frame.
constexpr std::size_t alert_receipts_max = 10'000;
constexpr std::size_t alert_receipts_bytes_max = alert_receipts_max * sizeof(TaskId) + 1'024;

}  // namespace

void AlertReceipts::load(Entity receipts) {
  Key key{receipts.domain, receipts.name};
  receipts_[std::move(key)] = std::move(receipts);
}

bool AlertReceipts::add_digest(const Entity& forwarded) {
  const TaskId id = parse_id(forwarded.name).value();
  const Key key{forwarded.domain, fmt::format("shard/{}", get_task_shard(id))};
  Entity& entity = receipts_[key];
  if (!entity.alert_receipts) {
    entity.subject = EntityType::alert_digest;
    std::tie(entity.domain, entity.name) = key;
    entity.alert_receipts = std::make_unique<schema::AlertReceiptsT>();
  }
  schema::AlertReceiptsT& receipts = *entity.alert_receipts;
  receipts.pending_from = std::max(receipts.pending_from, forwarded.alert_receipts->pending_from);
  std::erase_if(receipts.digests, [&](TaskId digest) { return digest < receipts.pending_from; });
  if (id < receipts.pending_from || std::ranges::binary_search(receipts.digests, id)) return false;
  // The oldest is always accepted, so that `pending_from` can advance.
  if (receipts.digests.size() + 1 >= alert_receipts_max && id != receipts.pending_from)
    throw RequestError(ErrorKind::overloaded, "overloaded", "too many forwarded alerts are unacknowledged");

  receipts.digests.insert(std::ranges::lower_bound(receipts.digests, id), id);
  if (!unwritten_keys_.insert(key).second) return true;
  log_.defer_write(alert_receipts_bytes_max, [this, key] {
    unwritten_keys_.erase(key);
    log_.append(FrameKind::change, make_change(ChangeType::put, receipts_.at(key), {time_.now}));
  });
  return true;
}

}  // namespace waybill
