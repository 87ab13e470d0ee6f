#include "events/partner/failure_policy.hpp"

namespace waybill {

FailurePolicy get_failure_policy(FailureCause cause) {
  switch (cause) {
    case FailureCause::document:
      break;
    case FailureCause::uncertain:
      return {RetryUse::forbidden, PartnerEffect::available};
    case FailureCause::unavailable:
      return {RetryUse::counted, PartnerEffect::outage};
    case FailureCause::throttled:
      return {RetryUse::exempt, PartnerEffect::pause};
    case FailureCause::gone:
      return {RetryUse::exempt, PartnerEffect::hold};
    case FailureCause::stale_session:
      return {RetryUse::exempt, PartnerEffect::none};
  }
  return {RetryUse::counted, PartnerEffect::available};
}

}  // namespace waybill
