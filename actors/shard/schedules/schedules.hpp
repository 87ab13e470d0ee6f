// Keeps a shard's schedules, and fires those that are due.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/node_context.hpp"
#include "actors/shard/schedules/schedule_host.hpp"

namespace waybill {

class Schedules {
 public:
  explicit Schedules(ScheduleHost& host);
  ~Schedules();

  /// Adds a stored schedule while the shard loads. Writes nothing.
  void load(Entity schedule);
  /// Call it after the last `load`, and whenever a node joins or leaves.
  void set_members(const std::vector<Member>& members, Timestamp now);
  /// Null if there is none.
  const Entity* find(const std::string& domain, const std::string& name) const;
  /// Throws a RequestError, before writing anything, if the change is not allowed.
  Reply change(const std::string& domain, const std::string& by, const schema::ChangeEntityT& request,
               Timestamp now);

  /// When `fire_due` next has work.
  std::optional<Timestamp> get_next_due() const;
  /// Handles at most `count_max` schedules.
  void fire_due(Timestamp now, std::size_t count_max);

  /// The name of a schedule whose task goes to this partner, or empty.
  std::string find_schedule_for_partner(const std::string& domain, const std::string& partner) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill
