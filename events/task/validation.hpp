// Checks submissions against the tasks that exist, before any of them is stored.
#pragma once

#include <functional>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "events/task/lookup.hpp"
#include "schemas/entity_generated.h"

namespace waybill {

/// What distinguishes a repeat from another use of its idempotency key. Fills in its documents' sizes and
/// hashes.
std::uint64_t compute_fingerprint(schema::SubmissionT& submission);

/// One instance for each request: each submission is also checked against the earlier ones.
class SubmissionValidator {
 public:
  /// Returns null if the partner does not exist.
  using PartnerLookup = std::function<const schema::PartnerT*(std::string_view name)>;

  SubmissionValidator(const TaskLookup& tasks, const TaskIndexLookup& index, std::string_view domain,
                      PartnerLookup find_partner)
      : tasks_(tasks), index_(index), domain_(domain), find_partner_(std::move(find_partner)) {}

  /// Returns false if the submission repeats an earlier one. Fills in the document's size and hash, and the
  /// fingerprint. Throws a RequestError whose detail begins with the field's name.
  bool validate(schema::SubmissionT& submission);

  /// The task that already has the idempotency key of `spec`.
  std::optional<Task> find_task_with_key(const schema::TaskSpecT& spec) const;
  /// A task that has the content of the document with this id.
  std::optional<Task> find_task_with_document(const schema::DocumentT& document) const;

 private:
  std::optional<Task> find_task_with_scoped_key(const std::string& scoped_key) const;
  /// Returns false for a repeat.
  bool check_idempotency_key(schema::SubmissionT& submission);
  void check_references(schema::SubmissionT& submission);
  void check_document(schema::SubmissionT& submission);
  void check_parent(const std::string& parent_id) const;
  Task get_referenced_task(std::string_view field, const std::string& id) const;

  const TaskLookup& tasks_;
  const TaskIndexLookup& index_;
  std::string_view domain_;
  PartnerLookup find_partner_;
  /// Of the submissions so far, by scoped key and by document id.
  absl::flat_hash_map<std::string, std::uint64_t> fingerprints_;
  absl::flat_hash_map<std::string, schema::DocumentT> documents_;
  /// The ids in `after` that have been checked.
  absl::flat_hash_set<std::string> dependencies_;
};

}  // namespace waybill
