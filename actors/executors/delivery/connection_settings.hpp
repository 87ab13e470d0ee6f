// The server's settings for connections to partners.
#pragma once

#include <memory>

#include "events/support/time.hpp"

namespace waybill::delivery {

class EgressProxy;

struct ConnectionSettings {
  /// Null for direct connections.
  std::shared_ptr<const EgressProxy> egress_proxy;
  /// An older connection is not reused. A lower value notices DNS changes sooner, and costs more handshakes.
  Millis max_age_ms = 120'000;
};

}  // namespace waybill::delivery
