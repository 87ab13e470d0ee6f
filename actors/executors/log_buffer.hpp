// Buffers an attempt's log between reports, in bounded memory.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "events/support/limits.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// Always keeps the head of the log, and the last chunk before each `drain_to_reports`.
class LogBuffer {
 public:
  void append(std::string_view bytes);
  bool empty() const { return text_.empty(); }

  /// Drains the buffer into `progress` reports followed by `last`, which carries the newest chunk. Unless
  /// `last` is final, a trailing incomplete UTF-8 sequence stays buffered.
  std::vector<schema::ReportT> drain_to_reports(schema::ReportT last);

 private:
  void drop_middle();

  std::string text_;
  /// The number of leading bytes of `text_` that are part of the log's head. Skipped bytes follow them.
  std::size_t head_bytes_ = limits::log_head_bytes;
  std::size_t skipped_bytes_ = 0;
};

}  // namespace waybill
