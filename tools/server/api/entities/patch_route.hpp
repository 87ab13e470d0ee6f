// PATCH /v1/PLURAL/{name}: applies a JSON merge patch to the stored settings, and stores them as a PUT does.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "tools/server/api/entities/entity_routes.hpp"

namespace waybill::api {

/// The members of a PUT's body, as JSON text by name.
using SettingsByName = std::map<std::string, std::string, std::less<>>;
/// Corrects `settings` where a PUT that keeps `stored` as it is differs from the response to a GET.
using SettingsAdjuster =
    std::function<void(const Entity& stored, json::Value patch, SettingsByName& settings)>;

/// Adds `put` and its PATCH. `fields` are those that `put` accepts, and must outlive the routes.
void add_put_and_patch_routes(Routes& routes, const EntityKind& kind, Route put, json::Names fields,
                              SettingsAdjuster adjust_settings = {});

}  // namespace waybill::api
