// Names the partners that are failing, however many partners a domain has.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "events/support/time.hpp"
#include "schemas/event_generated.h"

namespace waybill::api {

/// A value for each of a bounded number of partners.
template <class Value>
class PartnerValues {
 public:
  static constexpr std::size_t domain_partners_max = 100, partners_max = 1000;
  using ByDomain = std::map<std::string, std::map<std::string, Value>>;

  /// Returns null if the partner is new and a limit has been reached.
  Value* find_or_add(const std::string& domain, const std::string& partner) {
    auto& partners = by_domain_[domain];
    if (!partners.contains(partner)) {
      if (partners.size() == domain_partners_max || partner_count_ == partners_max) return nullptr;
      ++partner_count_;
    }
    return &partners[partner];
  }

  /// `is_obsolete` takes a domain and a value.
  template <class Predicate>
  void erase_if(const Predicate& is_obsolete) {
    for (auto& [domain, partners] : by_domain_)
      partner_count_ -=
          std::erase_if(partners, [&](const auto& entry) { return is_obsolete(domain, entry.second); });
    std::erase_if(by_domain_, [](const auto& entry) { return entry.second.empty(); });
  }

  const ByDomain& by_domain() const { return by_domain_; }

 private:
  ByDomain by_domain_;
  std::size_t partner_count_ = 0;
};

struct PartnerFailures {
  std::uint64_t attempt_count = 0;
  Timestamp last_failure_at = 0;
};

/// Thread-safe.
class FailingPartners {
 public:
  /// A partner is forgotten after this long without a failed attempt.
  static constexpr Millis retention_ms = 15 * 60'000;

  /// Ignores any event but that of a delivery's failed or aborted attempt.
  void add_event(const schema::Event& event);
  PartnerValues<PartnerFailures> copy_failures(Timestamp now);

 private:
  void remove_expired(Timestamp now);

  std::mutex mutex_;
  PartnerValues<PartnerFailures> failures_;
  Timestamp expiry_checked_at_ = 0;
};

}  // namespace waybill::api
