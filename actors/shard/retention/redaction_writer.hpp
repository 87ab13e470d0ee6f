// Collects the frames to erase or remove, and appends the Redaction that orders it.
#pragma once

#include <absl/functional/function_ref.h>

#include "actors/shard/state/commit_log.hpp"

namespace waybill {

/// Appends `redaction`, whose lists may have any length and order. It takes effect in the commit that has the
/// frames that `append_cause` appends, which must be under 400 kB. Do not call it within a CommitLog::Step.
void append_redaction(CommitLog& log, schema::RedactionT redaction, absl::FunctionRef<void()> append_cause);

}  // namespace waybill
