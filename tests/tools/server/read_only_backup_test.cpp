#include <unistd.h>

#include <absl/cleanup/cleanup.h>

#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(read_only_backup)

/// Runs `waybill ARGUMENTS --data DIRECTORY` without write permission on `directory` or its files.
ProcessResult run_read_only(const std::filesystem::path& directory, const Strings& arguments) {
  run_process({{"chmod", "-R", "a-w", directory}});
  const absl::Cleanup restore_permissions = [&] { run_process({{"chmod", "-R", "u+w", directory}}); };
  // Without its capabilities, root is subject to permissions too.
  Strings command = geteuid() == 0 ? Strings{"setpriv", "--bounding-set=-all", "--inh-caps=-all"} : Strings{};
  command.push_back(get_waybill_path());
  command.append_range(arguments);
  command.append_range(Strings{"--data", directory});
  return run_process({command});
}

BOOST_FIXTURE_TEST_CASE(audit_commands_read_a_directory_without_write_permission, Server) {
  const std::string id = submit(R"({"service":"a"})");
  const auto backup = directory.path() / "backup 100%?#";
  BOOST_REQUIRE(run_cli({"backup", backup, "--data", data_directory()}).exit_code == 0);
  wait_for_status(id, "NEW");
  // After a crash the commits are only in the WAL. Backup tools often omit the `-shm` files.
  kill();
  const auto without_shm = directory.path() / "without-shm";
  copy(data_directory(), without_shm);
  for (const std::string& name :
       Strings{"journal.db-shm", get_default_views_path().filename().string() + "-shm"})
    BOOST_REQUIRE(std::filesystem::remove(without_shm / name));

  for (const auto& directory : {backup, data_directory(), without_shm}) {
    BOOST_TEST_CONTEXT(directory) {
      const ProcessResult verified = run_read_only(directory, {"verify"});
      BOOST_TEST(verified.exit_code == 0, verified.err);
      BOOST_TEST(contains(verified.out, " 1 events"));
      BOOST_TEST(contains(run_read_only(directory, {"replay"}).out, id));
      BOOST_TEST(contains(run_read_only(directory, {"replay", "--at", "0s"}).out, id));
      const TempDirectory output_directory;
      const ProcessResult copied = run_read_only(directory, {"backup", output_directory.path()});
      BOOST_TEST(copied.exit_code == 0, copied.err);
      BOOST_TEST(contains(run_cli({"replay", "--data", output_directory.path()}).out, id));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
