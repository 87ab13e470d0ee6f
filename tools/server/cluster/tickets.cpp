#include "tools/server/cluster/tickets.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

namespace waybill::cluster {
namespace {

/// More than the number of calls that can be in flight.
constexpr std::size_t retained_serials_max = 32'768;

std::string format_ticket(const Ticket& ticket) {
  return absl::StrCat(ticket.from, " ", ticket.to, " ", ticket.serial, " ", ticket.shard);
}

std::optional<Ticket> parse_ticket(const std::string& text, std::size_t secret_index) {
  std::vector<absl::string_view> fields = absl::StrSplit(text, ' ');
  fields.resize(4);
  Ticket ticket{.secret_index = secret_index};
  const bool is_valid =
      absl::SimpleAtoi(fields[0], &ticket.from) && absl::SimpleAtoi(fields[1], &ticket.to) &&
      absl::SimpleAtoi(fields[2], &ticket.serial) && absl::SimpleAtoi(fields[3], &ticket.shard);
  return is_valid ? std::optional(ticket) : std::nullopt;
}

}  // namespace

std::string Tickets::encode(const Ticket& ticket) const {
  return absl::Base64Escape(boxes_[ticket.secret_index].seal(format_ticket(ticket)));
}

std::optional<Ticket> Tickets::decode(std::string_view header) const {
  std::string sealed;
  if (!absl::Base64Unescape({header.data(), header.size()}, &sealed)) return std::nullopt;
  for (std::size_t index = 0; index < boxes_.size(); ++index) {
    if (const auto text = boxes_[index].open(sealed)) return parse_ticket(*text, index);
  }
  return std::nullopt;
}

bool Tickets::mark_used(const Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  auto& used = used_[ticket.from];
  if (used.size() == retained_serials_max && ticket.serial < *used.begin()) return false;
  if (!used.insert(ticket.serial).second) return false;
  if (used.size() > retained_serials_max) used.erase(used.begin());
  return true;
}

std::string Tickets::seal(const Ticket& ticket, Part part, std::string_view body) const {
  return boxes_[ticket.secret_index].seal(body, static_cast<char>(part) + format_ticket(ticket));
}

std::optional<std::string> Tickets::open(const Ticket& ticket, Part part, std::string_view sealed) const {
  return boxes_[ticket.secret_index].open(sealed, static_cast<char>(part) + format_ticket(ticket));
}

}  // namespace waybill::cluster
