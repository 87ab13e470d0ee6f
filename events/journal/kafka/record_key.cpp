#include "events/journal/kafka/record_key.hpp"

#include <vector>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

namespace waybill::kafka {

RecordKey RecordKey::parse(std::string_view text) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(absl::string_view(text.data(), text.size()), '/');
  RecordKey key;
  if (!absl::SimpleAtoi(parts[0], &key.number)) return {};
  if (parts.size() == 1) return key;
  Rewrite& rewrite = key.rewrite.emplace();
  const bool is_valid = parts.size() == 3 && absl::SimpleAtoi(parts[1], &rewrite.first) &&
                        absl::SimpleAtoi(parts[2], &rewrite.start_offset);
  return is_valid ? key : RecordKey{};
}

std::string RecordKey::to_string() const {
  return rewrite ? fmt::format("{}/{}/{}", number, rewrite->first, rewrite->start_offset)
                 : std::to_string(number);
}

}  // namespace waybill::kafka
