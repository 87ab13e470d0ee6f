// Keeps the last line of a command's stderr that is not blank, in bounded memory.
#pragma once

#include <string>
#include <string_view>

namespace waybill {

class LastLineBuffer {
 public:
  /// A carriage return ends a line too, as in a progress bar.
  void append(std::string_view bytes);
  /// Returns valid UTF-8, without colour codes and surrounding whitespace. A long line is truncated.
  std::string get_last_line() const;

 private:
  void end_line();

  std::string last_line_;
  std::string partial_line_;
};

}  // namespace waybill
