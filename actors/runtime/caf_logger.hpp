// Detaches a thread from CAF's logger.
#pragma once

#include <caf/logger.hpp>

namespace waybill {

/// Call after constructing an actor system or spawning an actor, which give the thread a reference to CAF's
/// logger. With it, every message takes a lock, and no other thread can end the system.
inline void clear_caf_logger() { caf::logger::set_current_actor_system(nullptr); }

}  // namespace waybill
