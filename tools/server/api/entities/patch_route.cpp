#include "tools/server/api/entities/patch_route.hpp"

#include <algorithm>

#include "events/entity/precondition.hpp"
#include "events/support/json/merge_patch.hpp"
#include "events/support/json/shared_value.hpp"
#include "projections/runtime/view_reader.hpp"

namespace waybill::api {
namespace {

/// Each conflict means that another write succeeded, so few requests need more than one retry.
constexpr int patch_retries_max = 100;

struct PatchHandler : std::enable_shared_from_this<PatchHandler> {
  /// The shard stores the result only if it still has the settings that were read. Otherwise this repeats.
  void patch_entity(const CallPtr& call, const std::string& patch, int retry_count) const {
    call->read_views([self = shared_from_this(), call, patch, retry_count](ViewReader& views) {
      const Entity stored = get_named_entity(*call, self->kind.entity_type, views);
      check_preconditions(&stored, stored, get_preconditions(*call));
      Call::ConflictHandler retry;
      if (retry_count < patch_retries_max) {
        retry = [self, patch, retry_count](const CallPtr& conflicted) {
          self->patch_entity(conflicted, patch, retry_count + 1);
        };
      }
      call->replace_body(self->make_put_body(stored, patch, views), compute_etag(stored), std::move(retry));
      call->exchange().run_on_loop([self, call] { call->run_guarded([&] { self->handle_put(call); }); });
    });
  }

  std::string make_put_body(const Entity& stored, const std::string& patch_text, ViewReader& views) const {
    const json::Document patch(patch_text);
    patch.root().require_object(fields);
    std::string shown;
    JsonWriter shown_writer(shown);
    kind.write(shown_writer, stored, views);
    SettingsByName settings;
    for (const auto& [name, value] : json::SharedValue(shown).get_members()) {
      if (!value.is_null() && std::ranges::contains(fields, name))
        settings.emplace(name, value.get_raw_json());
    }
    if (adjust_settings) adjust_settings(stored, patch.root(), settings);

    std::string target;
    JsonWriter out(target);
    out.begin_object();
    for (const auto& [name, value] : settings) out.key(name).raw(value);
    out.end_object();
    return json::apply_merge_patch(json::Document(target).root(), patch.root());
  }

  EntityKind kind;
  json::Names fields;
  SettingsAdjuster adjust_settings;
  std::function<void(const CallPtr&)> handle_put;
};

}  // namespace

void add_put_and_patch_routes(Routes& routes, const EntityKind& kind, Route put, json::Names fields,
                              SettingsAdjuster adjust_settings) {
  const auto handler = std::make_shared<PatchHandler>();
  handler->kind = kind;
  handler->fields = fields;
  handler->adjust_settings = std::move(adjust_settings);
  handler->handle_put = put.handle;
  routes.push_back(make_named_route(kind, "PATCH", put.right, [handler](const CallPtr& call) {
    handler->patch_entity(call, call->body().empty() ? "{}" : call->body(), 0);
  }));
  routes.push_back(std::move(put));
}

}  // namespace waybill::api
