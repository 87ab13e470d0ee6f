// Classifies the outcome of an HTTP delivery attempt. docs/webhooks.md has the same table.
#pragma once

#include "events/support/time.hpp"
#include "schemas/event_generated.h"

namespace waybill::delivery {

constexpr bool is_success_status(long status) { return status / 100 == 2; }

/// Why a request did not get a complete reply.
enum class ExchangeError {
  /// A reused connection was closed or reset before any byte of the reply.
  stale_connection,
  /// The document could not be read from the journal.
  unreadable_document,
  /// The token request failed, so the partner was not contacted.
  no_token,
  /// DNS, connect, proxy, TLS, timeout, or a malformed reply.
  other,
};

struct HttpFailure {
  /// 0 if there was no reply.
  long status = 0;
  ExchangeError error = ExchangeError::other;
  Millis retry_after_ms = 0;
  /// The request carried an OAuth token that was fetched before this attempt needed one.
  bool used_cached_token = false;
};

constexpr schema::FailureCause classify_failure(const HttpFailure& failure) {
  using enum schema::FailureCause;
  if (failure.error == ExchangeError::stale_connection) return stale_session;
  if (failure.error == ExchangeError::unreadable_document) return document;
  switch (failure.status) {
    case 401:
      return failure.used_cached_token ? stale_session : unavailable;
    case 410:
      return gone;
    case 429:
      return failure.retry_after_ms > 0 ? throttled : unavailable;
    case 405:  // The method is the same for every document.
    case 407:
    case 408:
      return unavailable;
    default:
      // 4xx includes 403 and 404, which firewalls and applications also return for one document's content.
      // The rest is no reply, an incomplete 2xx, a redirect, or 5xx.
      return failure.status / 100 == 4 ? document : unavailable;
  }
}

}  // namespace waybill::delivery
