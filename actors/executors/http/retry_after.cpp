#include "actors/executors/http/retry_after.hpp"

#include <algorithm>
#include <cstdlib>

#include <curl/curl.h>

namespace waybill::delivery {

// CURLINFO_RETRY_AFTER is unsuitable: it ignores a number that overflows, and accepts trailing garbage.
Millis parse_retry_after_ms(const std::string& header, Timestamp now) {
  if (header.find_first_not_of("0123456789") == std::string::npos) {
    return std::min<Millis>(std::strtoll(header.c_str(), nullptr, 10), retry_after_ms_max / 1000) * 1000;
  }
  const Timestamp seconds = std::min<Timestamp>(curl_getdate(header.c_str(), nullptr), timestamp_max);
  return std::clamp<Millis>(seconds * 1000 - now, 0, retry_after_ms_max);
}

}  // namespace waybill::delivery
