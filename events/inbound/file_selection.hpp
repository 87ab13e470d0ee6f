// Decides which entries of a polled directory are documents.
#pragma once

#include <string>

namespace waybill {

/// False for a name that marks an unfinished upload, and for one that does not match the glob `pattern`. An
/// empty `pattern` matches all.
bool is_polled_file_name(const std::string& name, const std::string& pattern);

}  // namespace waybill
