// Every query that a request can run on the views.
#pragma once

#include "projections/entities/audit_reader.hpp"
#include "projections/entities/entity_reader.hpp"
#include "projections/task_status/task_reader.hpp"

namespace waybill {

/// With `recent`, a busy server answers from the last committed transaction, about 500 ms old, so that the
/// read neither waits for a write nor forces one.
enum class Freshness { latest, recent };

/// Not thread-safe. For charts, pass it to `build_chart`.
class ViewReader : public TaskReader, public EntityReader, public AuditReader {
 public:
  ViewReader(ViewFile& file, FrameSource& frames)
      : TaskReader(file, frames), EntityReader(file), AuditReader(file, frames) {}
};

}  // namespace waybill
