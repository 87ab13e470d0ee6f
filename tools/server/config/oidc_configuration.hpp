// Reads the table `[oidc]` of the server's configuration file.
#pragma once

#include <filesystem>

#include "events/support/json/value.hpp"
#include "tools/server/api/sign_on/oidc_settings.hpp"

namespace waybill {

/// A path is relative to `directory`. Throws a RequestError that names the setting.
api::OidcSettings read_oidc_settings(json::Value table, const std::filesystem::path& directory);

}  // namespace waybill
