#include "events/support/assert.hpp"

#include <filesystem>
#include <stdexcept>

#include <fmt/format.h>

namespace waybill {

void fail_assertion(const char* condition, const char* message, std::source_location location) {
  throw std::logic_error(fmt::format("assertion {} failed at {}:{}: {}", condition,
                                     std::filesystem::path(location.file_name()).filename().string(),
                                     location.line(), message));
}

}  // namespace waybill
