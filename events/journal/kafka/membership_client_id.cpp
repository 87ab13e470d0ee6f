#include "events/journal/kafka/membership_client_id.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

namespace waybill::kafka {

// A node name contains no slash. A node that advertises no format has its secret's fingerprint in the fifth
// field, and its URL directly after it. It reads the 0 as a different secret, and so exits if it joins later.
std::string format_client_id(const GroupMember& member) {
  const KafkaNode& node = member.node;
  return fmt::format("{}/{}/{}/{}/0/v{}/{}/{}", node.name, member.mirror_id, node.incarnation,
                     member.joined_at, node.format, absl::StrJoin(node.secret_fingerprints, ","), node.url);
}

std::optional<GroupMember> parse_client_id(std::string_view text) {
  const std::vector<std::string> fields = absl::StrSplit(std::string(text), absl::MaxSplits('/', 5));
  if (fields.size() != 6) return std::nullopt;
  GroupMember member{.node = {.name = fields[0], .url = fields[5], .format = 1, .secret_fingerprints = {}},
                     .mirror_id = fields[1]};
  if (!absl::SimpleAtoi(fields[2], &member.node.incarnation) ||
      !absl::SimpleAtoi(fields[3], &member.joined_at))
    return std::nullopt;

  const std::vector<std::string> advertised = absl::StrSplit(fields[5], absl::MaxSplits('/', 2));
  std::uint32_t format = 0;
  member.advertises_format = advertised.size() == 3 && advertised[0].starts_with('v') &&
                             absl::SimpleAtoi(advertised[0].substr(1), &format);
  if (member.advertises_format) {
    member.node.format = static_cast<std::uint16_t>(format);
    member.node.url = advertised[2];
  }
  for (const auto fingerprint : absl::StrSplit(member.advertises_format ? advertised[1] : fields[4], ',')) {
    if (!absl::SimpleAtoi(fingerprint, &member.node.secret_fingerprints.emplace_back())) return std::nullopt;
  }
  return member;
}

}  // namespace waybill::kafka
