#include <fstream>

#include <fmt/format.h>

#include "tools/server/export/bundle.hpp"
#include "tools/server/export/readable_files.hpp"

namespace waybill::bundle {
namespace {

/// By relative path, with whether it is a regular file. Follows no symbolic link.
std::map<std::string, bool> list_bundle_files(const std::filesystem::path& directory) {
  std::map<std::string, bool> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    const std::filesystem::file_status status = entry.symlink_status();
    if (!is_directory(status)) files[entry.path().lexically_relative(directory)] = is_regular_file(status);
  }
  return files;
}

std::unique_ptr<std::ifstream> open_bundle_file(const std::filesystem::path& path) {
  auto input = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*input) throw std::system_error(errno, std::generic_category(), "cannot open " + path.string());
  return input;
}

bool has_content(const std::filesystem::path& path, ContentWriter write_expected) {
  const std::unique_ptr<std::ifstream> input = open_bundle_file(path);
  bool is_equal = true;
  std::string actual;
  write_expected([&](std::string_view expected) {
    actual.resize(expected.size());
    is_equal = is_equal && input->read(actual.data(), actual.size()) && actual == expected;
  });
  return is_equal && input->peek() == std::ifstream::traits_type::eof();
}

/// Compares the heads of the proof's chain with those that the user trusts.
class HeadCheck {
 public:
  explicit HeadCheck(const std::vector<audit::Checkpoint>& trusted_heads) : trusted_heads_(trusted_heads) {}

  void add_head(ShardId shard, const ShardHead& head) {
    for (const audit::Checkpoint& trusted : trusted_heads_) {
      if (trusted.shard != shard || trusted.number != head.number) continue;
      if (trusted.hash != to_hex(head.hash)) {
        throw CorruptionError(
            fmt::format("its commit {} has another hash than the head {}", head.number, trusted.to_string()));
      }
      last_matched_commit_ = head.number;
    }
  }

  void require_coverage(const Proof& proof) const {
    if (trusted_heads_.empty() || last_matched_commit_ >= proof.get_last_proven_commit()) return;
    throw std::runtime_error(fmt::format(
        "no --head covers the bundle: it needs a head of shard {} from commit {} to commit {}. With a later "
        "head, check the bundle's own head against the journal",
        proof.shard(), proof.get_last_proven_commit(), proof.head().number));
  }

 private:
  const std::vector<audit::Checkpoint>& trusted_heads_;
  CommitNumber last_matched_commit_ = 0;
};

}  // namespace

BundleSummary summarize_proof(const Proof& proof) {
  return {proof.tasks().size(),
          {proof.shard(), proof.head().number, to_hex(proof.head().hash)},
          to_hex(proof.checksum())};
}

BundleVerification verify_bundle(const std::filesystem::path& directory,
                                 const std::vector<audit::Checkpoint>& trusted_heads) try {
  if (!is_directory(directory))
    throw std::runtime_error(fmt::format("{} is not a bundle: it is not a directory", directory.string()));
  std::map<std::string, bool> unchecked_files = list_bundle_files(directory);
  if (const auto file = unchecked_files.extract(std::string(proof_file_name)); !file || !file.mapped()) {
    throw std::runtime_error(fmt::format("{} is missing from {}. To verify a data directory, use --data",
                                         proof_file_name, directory.string()));
  }
  HeadCheck heads(trusted_heads);
  Proof proof(open_bundle_file(directory / proof_file_name),
              [&](ShardId shard, const ShardHead& head) { heads.add_head(shard, head); });
  heads.require_coverage(proof);

  BundleVerification result{summarize_proof(proof)};
  for_each_readable_file(proof, [&](const std::string& path, ContentWriter write_expected) {
    const auto file = unchecked_files.extract(path);
    if (!file) return result.differences.push_back(path + " is missing");
    if (!file.mapped() || !has_content(directory / path, write_expected))
      result.differences.push_back(path + " was altered");
  });
  for (const auto& [path, is_regular] : unchecked_files) result.differences.push_back(path + " was added");
  return result;
} catch (const CorruptionError& error) {
  throw CorruptionError(fmt::format("{} was altered: {}", proof_file_name, error.what()));
}

}  // namespace waybill::bundle
