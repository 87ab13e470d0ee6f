// Handles executors' reports on their attempts.
#pragma once

#include "actors/shard/dispatch/attempts.hpp"
#include "actors/shard/dispatch/mdn_waits.hpp"
#include "actors/shard/dispatch/workflows.hpp"

namespace waybill {

struct Reports {
  const NodeSettings& settings;
  const ShardTime& time;
  CommitLog& log;
  TaskTable& tasks;
  const LeaseTable& leases;
  TaskLifecycle& lifecycle;
  const Attempts& attempts;
  const Workflows& workflows;
  const MdnWaits& mdn_waits;

  Reply handle_request(const Request& request, const schema::ReportsT& body) const;

 private:
  /// A task has usually left the CPU cache since its last report.
  void prefetch_tasks(std::span<const std::unique_ptr<schema::ReportT>> reports) const;
  /// Subtracts the workflow entries of its result from `page_bytes_left`.
  schema::ReportResultT handle_report(const Request& request, std::uint64_t incarnation,
                                      const schema::ReportT& report, std::size_t& page_bytes_left) const;
  void append_log(ActiveTask& task, const schema::ReportT& report) const;
};

}  // namespace waybill
