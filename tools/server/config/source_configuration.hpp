// Reads the `sources` table of the server's configuration file, which docs/sources.md describes.
#pragma once

#include <vector>

#include "actors/settings.hpp"
#include "events/support/json/value.hpp"
#include "tools/server/engine/sources/source_settings.hpp"

namespace waybill {

/// Sorted by domain and name. Throws a RequestError that names the setting.
std::vector<SourceSettings> read_sources(json::Value sources, const NodeSettings& node);

}  // namespace waybill
