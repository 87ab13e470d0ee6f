#include "tools/server/export/partner_history.hpp"

#include "events/entity/entity.hpp"
#include "events/support/buffers.hpp"

namespace waybill::bundle {

void PartnerHistory::add_frame(const Frame& frame) {
  if (frame.kind != FrameKind::change) return;
  const auto& change = get_root<schema::Change>(frame.body);
  const schema::Entity* entity = change.entity();
  if (change.verb() == ChangeType::put && entity && entity->partner())
    changes_[{std::string(to_view(entity->domain())), std::string(to_view(entity->name()))}].insert(
        frame.position);
}

Position PartnerHistory::find_settings(const schema::Event& attempted, Position position) const {
  const auto partner =
      changes_.find({std::string(to_view(attempted.domain())), std::string(to_view(attempted.partner()))});
  if (partner == changes_.end()) return 0;
  const auto next = partner->second.lower_bound(position);
  return next == partner->second.begin() ? 0 : *std::prev(next);
}

}  // namespace waybill::bundle
