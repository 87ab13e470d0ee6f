// The dashboard's files, which are compiled into the program.
#pragma once

#include <span>
#include <string_view>

namespace waybill {

struct DashboardFile {
  /// Where it is served, such as `/` or `/dashboard.js`.
  std::string_view path;
  std::string_view content_type;
  std::string_view bytes;
};

std::span<const DashboardFile> dashboard_files();

}  // namespace waybill
