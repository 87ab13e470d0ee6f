// The shard planner, with simulated members, and the records that carry its input and output.
#include <random>

#include <boost/test/unit_test.hpp>

#include "events/journal/kafka/assignment_record.hpp"

namespace waybill::test {
namespace {

struct SimulatedCluster {
  SimulatedCluster(ShardId shards, std::size_t standbys, std::uint64_t seed = 1)
      : shard_count(shards), standby_count(standbys), random(seed) {}

  /// A name that has crashed returns with its data.
  void add_member(const std::string& name) {
    MemberStatus& member = members[name] = crashed_members[name];
    member = {name, ++incarnation_count, member.ready_shards, member.stored_shards};
  }

  void crash_member(const std::string& name) {
    crashed_members[name] = members.at(name);
    members.erase(name);
  }

  /// Checks the rules that hold at every step. Returns whether the plan has changed.
  bool update_plan() {
    std::vector<MemberStatus> statuses;
    for (const auto& [name, member] : members) statuses.push_back(member);
    const AssignmentPlan previous =
        std::exchange(plan, plan_assignment(plan, statuses, standby_count, shard_count));
    for (ShardId shard = 0; shard < shard_count; ++shard) check_shard(previous, shard);
    return plan != previous;
  }

  void check_shard(const AssignmentPlan& previous, ShardId shard) {
    const ShardKeepers& keepers = plan.shards[shard].keepers;
    std::size_t ready_count = 0, staying_count = 0;
    for (const auto& [name, member] : members) {
      const bool was_dropped =
          previous.has_member(name, member.incarnation) && !previous.shards[shard].keepers.contains(name);
      ready_count += member.ready_shards[shard] && !was_dropped;
      staying_count += !member.is_leaving;
    }
    BOOST_REQUIRE(keepers.owner.empty() == (ready_count == 0));
    if (keepers.owner.empty()) return;
    BOOST_REQUIRE(members.at(keepers.owner).ready_shards[shard]);
    for (const std::string& name : keepers.standbys) BOOST_REQUIRE(members.at(name).ready_shards[shard]);
    BOOST_REQUIRE(1 + keepers.standbys.size() >= std::min({ready_count, standby_count + 1, staying_count}));
    move_count += !previous.shards.empty() && previous.shards[shard].keepers.owner != keepers.owner;
  }

  /// Each member does about a third of its pending steps. Returns whether any was pending.
  bool advance_members() {
    bool has_pending_step = false;
    for (auto& [name, member] : members) {
      const ShardSet kept = plan.get_kept_shards(name);
      for (const ShardId shard :
           list_shards((kept & ~member.ready_shards) | (member.stored_shards & ~kept))) {
        has_pending_step = true;
        if (random() % 3) continue;
        copy_count += !member.stored_shards[shard];
        member.ready_shards[shard] = kept[shard] && member.stored_shards[shard];
        member.stored_shards[shard] = kept[shard];
      }
    }
    return has_pending_step;
  }

  void converge() {
    move_count = copy_count = 0;
    for (int step = 0;; ++step) {
      BOOST_REQUIRE(step < 500);
      const bool has_changed = update_plan();
      if (!advance_members() && !has_changed) return;
    }
  }

  void require_balance() const {
    const std::size_t copies = std::min(standby_count + 1, members.size());
    const auto is_even_share = [&](std::size_t share, std::size_t total) {
      return share >= total / members.size() && share <= (total + members.size() - 1) / members.size();
    };
    for (const auto& [name, member] : members) {
      BOOST_REQUIRE(is_even_share(plan.get_owned_shards(name).count(), shard_count));
      BOOST_REQUIRE(is_even_share(member.stored_shards.count(), shard_count * copies));
    }
    for (const ShardAssignment& shard : plan.shards)
      BOOST_REQUIRE(shard.keepers.standbys.size() == copies - 1);
  }

  void grow_to(std::size_t member_count) {
    while (members.size() < member_count) add_member("n" + std::to_string(members.size()));
    converge();
  }

  const ShardId shard_count;
  const std::size_t standby_count;
  std::mt19937_64 random;
  std::map<std::string, MemberStatus> members, crashed_members;
  AssignmentPlan plan;
  std::uint64_t incarnation_count = 0;
  std::size_t move_count = 0, copy_count = 0;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(assignment)

BOOST_AUTO_TEST_CASE(random_membership_changes_converge_to_a_balanced_plan) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      SimulatedCluster cluster(1 + seed % 12, seed / 12 % 3, seed);
      for (int step = 0; step < 40; ++step) {
        const std::string name = "n" + std::to_string(cluster.random() % 8);
        const auto choice = cluster.random() % 4;
        if (!cluster.members.contains(name)) {
          cluster.add_member(name);
        } else if (choice == 0) {
          cluster.members[name].is_leaving = true;
        } else if (choice == 1) {
          cluster.crash_member(name);
        } else if (choice == 2) {
          cluster.members[name].ready_shards.reset();
        }
        cluster.update_plan();
        cluster.advance_members();
      }
      std::erase_if(cluster.members, [](const auto& entry) { return entry.second.is_leaving; });
      cluster.add_member("last");
      cluster.converge();
      cluster.require_balance();
    }
  }
}

BOOST_AUTO_TEST_CASE(a_join_moves_and_copies_only_the_share_of_the_new_member) {
  for (const ShardId shard_count : {1, 5, 8, 16}) {
    for (const std::size_t standby_count : {0, 1, 2}) {
      SimulatedCluster cluster(shard_count, standby_count);
      cluster.grow_to(1);
      for (std::size_t count = 2; count <= 9; ++count) {
        BOOST_TEST_CONTEXT(shard_count << " shards, " << standby_count << " standbys, " << count
                                       << " members") {
          cluster.grow_to(count);
          cluster.require_balance();
          BOOST_TEST(cluster.move_count == shard_count / count);
          BOOST_TEST(cluster.copy_count == shard_count * std::min(standby_count + 1, count) / count);
        }
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_crash_moves_only_the_shards_of_the_dead_owner_at_once) {
  for (std::size_t count = 2; count <= 9; ++count) {
    for (std::size_t index = 0; index < count; ++index) {
      BOOST_TEST_CONTEXT("member " << index << " of " << count) {
        SimulatedCluster cluster(8, 1);
        cluster.grow_to(count);
        const std::string name = "n" + std::to_string(index);
        const AssignmentPlan before = cluster.plan;
        cluster.crash_member(name);
        cluster.update_plan();
        for (ShardId shard = 0; shard < 8; ++shard) {
          const ShardKeepers& keepers = before.shards[shard].keepers;
          BOOST_TEST(cluster.plan.shards[shard].keepers.owner ==
                     (keepers.owner == name ? keepers.standbys.at(0) : keepers.owner));
        }
        cluster.converge();
        cluster.require_balance();
        BOOST_TEST(cluster.move_count <= before.get_owned_shards(name).count());
        for (const ShardId shard : list_shards(make_full_shard_set(8) & ~before.get_owned_shards(name)))
          BOOST_TEST(cluster.plan.shards[shard].keepers.owner == before.shards[shard].keepers.owner);
        BOOST_TEST(cluster.copy_count <= before.get_kept_shards(name).count() + 1);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_member_that_returns_with_its_data_copies_nothing) {
  SimulatedCluster cluster(8, 1);
  cluster.grow_to(4);
  cluster.crash_member("n1");
  cluster.update_plan();
  cluster.add_member("n1");
  cluster.converge();
  cluster.require_balance();
  BOOST_TEST(cluster.copy_count == 0u);
}

BOOST_AUTO_TEST_CASE(a_leaving_owner_without_a_standby_serves_until_the_copy_is_ready) {
  SimulatedCluster cluster(4, 0);
  cluster.grow_to(2);
  const ShardSet owned = cluster.plan.get_owned_shards("n0");
  cluster.members["n0"].is_leaving = true;
  cluster.update_plan();
  BOOST_TEST(cluster.plan.get_owned_shards("n0") == owned);
  cluster.converge();
  BOOST_TEST(cluster.plan.get_owned_shards("n0").none());
  BOOST_TEST(cluster.members["n0"].stored_shards == owned);
}

BOOST_AUTO_TEST_CASE(a_stale_report_of_a_dropped_copy_does_not_make_an_owner) {
  SimulatedCluster cluster(2, 0);
  cluster.grow_to(2);
  cluster.members["n0"].ready_shards = cluster.members["n0"].stored_shards = 0b11;
  cluster.crash_member("n1");
  for (int count = 0; count < 3; ++count) cluster.update_plan();
  BOOST_TEST(cluster.plan.get_owned_shards("n0").count() == 1u);
  cluster.converge();
  cluster.require_balance();
}

BOOST_AUTO_TEST_CASE(records_round_trip_and_mutated_ones_are_rejected_or_usable) {
  SimulatedCluster cluster(8, 1);
  cluster.grow_to(3);
  for (const kafka::AssignmentRecord& record :
       {kafka::AssignmentRecord(cluster.members["n1"]),
        kafka::AssignmentRecord(kafka::PlanRecord{"n0", 1, cluster.plan})}) {
    const std::string bytes = kafka::encode_assignment_record(record);
    BOOST_TEST((kafka::parse_assignment_record(bytes, 8) == record));
    for (int count = 0; count < 3'000; ++count) {
      std::string mutated = bytes.substr(0, count % 4 ? bytes.size() : cluster.random() % bytes.size());
      if (!mutated.empty()) mutated[cluster.random() % mutated.size()] = static_cast<char>(cluster.random());
      const auto parsed = kafka::parse_assignment_record(mutated, 8);
      if (parsed)
        BOOST_REQUIRE(
            (kafka::parse_assignment_record(kafka::encode_assignment_record(*parsed), 8) == parsed));
    }
  }
  BOOST_TEST(!kafka::parse_assignment_record(
      kafka::encode_assignment_record(kafka::PlanRecord{"n0", 1, cluster.plan}), 4));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
