// Parses lines of the form `::progress DONE` or `::progress DONE/TOTAL` from a command's stderr.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "actors/executors/command/last_line_buffer.hpp"
#include "actors/executors/log_buffer.hpp"

namespace waybill {

class ProgressParser {
 public:
  /// Appends all other text to `log`.
  void read(std::string_view bytes, LogBuffer& log);
  /// Call at the end of stderr, whose last line may have no line break.
  void finish(LogBuffer& log);

  /// The latest progress that has not been reported yet.
  std::unique_ptr<schema::ProgressT> latest;
  /// Of the text that is not progress.
  LastLineBuffer last_line;

 private:
  void append_text(std::string_view text, LogBuffer& log);

  /// An incomplete line that may still become a progress line.
  std::string partial_line_;
  bool is_in_log_line_ = false;
};

}  // namespace waybill
