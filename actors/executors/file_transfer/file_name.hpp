// Builds a document's file name on an FTP or SFTP server.
#pragma once

#include <string>
#include <string_view>

#include "events/support/time.hpp"

namespace waybill::delivery {

struct FileNameParts {
  std::string_view document;
  std::string_view task;
  std::string_view partner;
  Timestamp first_attempt_at = 0;
};

/// Substitutes {document}, {task}, {partner}, {date} and {time}. An empty `pattern` means {document}.
/// Characters of a value that could escape the directory, hide the file or end a command are percent-encoded,
/// so different values give different names. Throws std::invalid_argument with the rule that `pattern`
/// violates.
std::string make_file_name(std::string_view pattern, const FileNameParts& parts);

}  // namespace waybill::delivery
