// Writes and verifies an evidence bundle: a directory with a proof, and the readable files derived from it.
#pragma once

#include <filesystem>

#include "tools/server/audit/verify.hpp"
#include "tools/server/export/export_plan.hpp"
#include "tools/server/export/proof.hpp"

namespace waybill::bundle {

struct BundleSummary {
  std::size_t task_count = 0;
  audit::Checkpoint head;
  /// Of the proof, in hex.
  std::string checksum;
};

BundleSummary summarize_proof(const Proof& proof);

/// Throws unless `directory` is absent or empty.
void check_output_directory(const std::filesystem::path& directory);
/// Leaves no file behind if it throws.
BundleSummary write_bundle(const std::filesystem::path& directory, audit::JournalScanner& scanner,
                           const ExportPlan& plan);

struct BundleVerification {
  BundleSummary summary;
  /// One message for each altered, missing or added file. The names in them may have any bytes.
  std::vector<std::string> differences;
};

/// Throws if the proof is invalid, or if `trusted_heads` is not empty and does not cover it.
BundleVerification verify_bundle(const std::filesystem::path& directory,
                                 const std::vector<audit::Checkpoint>& trusted_heads);

}  // namespace waybill::bundle
