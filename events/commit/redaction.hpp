// Makes copies of a commit with frames erased, removed or restored. Each copy has the original's hash.
#pragma once

#include <absl/functional/function_ref.h>

#include "events/commit/commit.hpp"

namespace waybill {

/// Whether `frame` completes an order to erase or remove frames of the journal itself.
bool is_journal_redaction(const Frame& frame);

enum class FrameAction { keep, erase, remove };

/// `choose_action` is called for each frame that `commit` still has, in order.
CommitPtr redact_commit(const CommitPtr& commit, absl::FunctionRef<FrameAction(const Frame&)> choose_action);

/// Returns a copy with every frame that either copy has, unerased if either has it so. Throws
/// CorruptionError if they are not copies of the same commit.
CommitPtr merge_commits(const CommitPtr& left, const CommitPtr& right);

/// Gives the erasable frames of a format 1 commit their slots, the same on every node. Returns any other
/// commit as it is.
CommitPtr add_slots(const CommitPtr& commit);

/// Extends `FormatBarrier::format_1_digest`, which starts as zeros, by one format 1 commit.
Sha256 extend_format_1_digest(const Sha256& digest, const CommitPtr& commit);
Sha256 extend_format_1_digest(const Sha256& digest, const Sha256& commit_hash, const Sha256& commit_digest);

}  // namespace waybill
