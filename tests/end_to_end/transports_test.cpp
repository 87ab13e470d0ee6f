#include <pwd.h>
#include <unistd.h>

#include <absl/strings/str_replace.h>

#include "tests/support/delivery_fixture.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(transports)

/// Runs Debian's servers on loopback as the current user. Uploads go to the directory `in`.
struct TransportFixture : FakeNetworkFixture {
  TransportFixture() { std::filesystem::create_directory(get_path("in")); }

  std::string get_path(const std::string& name) const { return server_directory.path() / name; }
  std::string make_url(const std::string& scheme, const std::string& path = "/") const {
    return scheme + "://127.0.0.1:" + std::to_string(port.number()) + path;
  }

  void run_shell(const std::string& script) const {
    const ProcessResult result = run_process({{"sh", "-ec", script}, {}, server_directory.path()});
    if (result.exit_code != 0) throw std::runtime_error(script + " failed: " + result.err);
  }

  /// Writes NAME.pem and NAME.key for `ca`, for `server` and `client` (signed by it), and for `stranger`
  /// (self-signed).
  void make_certificates() const {
    run_shell(
        R"(make() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
               -subj /CN=$name -keyout $name.key -out $name.pem -addext subjectAltName=IP:127.0.0.1 "$@"; }
             make ca; make stranger; for who in server client; do make $who -CA ca.pem -CAkey ca.key; done)");
  }

  /// Substitutes HERE and PORT in `configuration`, writes it to a file, and appends the path to `command`.
  void start_daemon(Strings command, const std::string& configuration) {
    const std::string number = std::to_string(port.number());
    command.push_back(server_directory.write(
        "conf", absl::StrReplaceAll(configuration, {{"HERE", get_path("")}, {"PORT", number}})));
    daemon.reset();
    daemon.emplace(ProcessOptions{command});
    const auto is_listening = [&] {
      return run_process({{"bash", "-c", ": </dev/tcp/127.0.0.1/" + number}}).exit_code == 0;
    };
    if (!wait_until([&] { return !daemon->is_running() || is_listening(); }) || !daemon->is_running()) {
      throw std::runtime_error(command[0] + " did not start: " + daemon->read_stdout() +
                               daemon->read_stderr());
    }
  }

  void start_ftp_daemon(const std::string& settings) {
    server_directory.write("passwords", "open sesame\n");
    start_daemon({"/usr/sbin/vsftpd"}, R"(listen=YES
listen_address=127.0.0.1
listen_port=PORT
run_as_launching_user=YES
seccomp_sandbox=NO
isolate=NO
isolate_network=NO
anonymous_enable=YES
secure_email_list_enable=YES
email_password_file=HEREpasswords
anon_root=HERE
write_enable=YES
anon_upload_enable=YES
anon_other_write_enable=YES
rsa_cert_file=HEREserver.pem
rsa_private_key_file=HEREserver.key
allow_anon_ssl=YES
force_anon_logins_ssl=YES
force_anon_data_ssl=YES
)" + settings);
  }

  /// Returns the names and contents of the files in `in`, and deletes them.
  std::string collect_uploads() const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(get_path("in"))) {
      files[entry.path().filename()] = read_file(entry);
    }
    std::string text;
    for (const auto& [name, content] : files) {
      text += name + "=" + content + " ";
      std::filesystem::remove(get_path("in/" + name));
    }
    return text;
  }

  std::string get_test_error(const std::string& partner) const {
    const ProcessResult test = run_cli({"partner", "test", partner});
    return test.exit_code == 1 ? test.err : "unexpected exit code";
  }

  /// The checks that apply to every file transfer protocol.
  void check_uploads() {
    run_command({"partner", "test", "p"});
    const std::string large(700'000, 'x');
    run_command({"deliver", "p", server_directory.write("a b é.csv", "1\r\n"),
                 server_directory.write("empty", ""), server_directory.write("large", large), "--wait"});
    BOOST_TEST((collect_uploads() == "a b é.csv=1\r\n empty= large=" + large + " "));
    // Delivers twice, as a retry after a lost outcome would.
    for (int i = 0; i < 2; ++i) run_command({"deliver", "p", "-", "--id", "../up\"\\%", "--wait"}, "2");
    BOOST_TEST(collect_uploads() == "%2E.%2Fup\"%5C%=2 ");
  }

  TempDirectory server_directory;
  ReservedPort port;
  std::optional<Process> daemon;
};

BOOST_FIXTURE_TEST_CASE(nginx_receives_deliveries_over_mutual_tls, TransportFixture) {
  make_certificates();
  start_daemon({"/usr/sbin/nginx", "-e", "stderr", "-c"},
               R"(daemon off; master_process off; pid HEREpid; events {}
    http {
      access_log off; client_body_temp_path HEREtmp; proxy_temp_path HEREtmp; fastcgi_temp_path HEREtmp;
      uwsgi_temp_path HEREtmp; scgi_temp_path HEREtmp;
      server {
        listen 127.0.0.1:PORT ssl; ssl_certificate HEREserver.pem; ssl_certificate_key HEREserver.key;
        ssl_client_certificate HEREca.pem; ssl_verify_client on;
        return 200 "$ssl_client_s_dn sent $content_length";
      }
    })");
  run_command({"partner", "add", "p", make_url("https"), "--ca", get_path("ca.pem"), "--certificate",
               get_path("client.pem"), "--key", get_path("client.key")});
  run_command({"partner", "test", "p"});
  BOOST_TEST(get_string(wait_for_status(deliver("p"), "DONE"), "/output") == "CN=client sent 5");

  // These partners must not reuse the connection that is already open.
  run_command({"partner", "add", "anonymous", make_url("https"), "--ca", get_path("ca.pem")});
  BOOST_TEST(deliver_expecting_failure("anonymous") == "HTTP 400");
  BOOST_TEST(contains(get_test_error("anonymous"), "HTTP 400"));
  run_command({"partner", "add", "unknown-ca", make_url("https")});
  BOOST_TEST(contains(deliver_expecting_failure("unknown-ca"), "certificate"));
  run_command({"partner", "add", "other-ca", make_url("https"), "--ca", get_path("stranger.pem")});
  BOOST_TEST(contains(get_test_error("other-ca"), "certificate"));
  run_command({"partner", "set", "p", "--url", "https://127-0-0-1.test:" + std::to_string(port.number())});
  BOOST_TEST(contains(deliver_expecting_failure("p"), "127-0-0-1.test"));
  BOOST_TEST(contains(
      run_cli({"partner", "set", "p", "--certificate", get_path("client.pem"), "--key", get_path("ca.key")})
          .err,
      "is not the key of"));
}

BOOST_FIXTURE_TEST_CASE(sshd_receives_files_over_one_session_after_host_key_is_set, TransportFixture) {
  run_shell(R"(for key in host stranger; do ssh-keygen -qt ed25519 -N '' -f $key; done
           ssh-keygen -qt ecdsa -N '' -f second; ssh-keygen -qt ed25519 -N phrase -f user
           [ $(id -u) != 0 ] || mkdir -p /run/sshd)");
  start_daemon({"/usr/sbin/sshd", "-De", "-f"}, R"(ListenAddress 127.0.0.1:PORT
    HostKey HEREhost
    HostKey HEREsecond
    PidFile none
    AuthorizedKeysFile HEREuser.pub
    AuthenticationMethods publickey
    StrictModes no
    DisableForwarding yes
    Subsystem sftp internal-sftp
    ForceCommand internal-sftp)");
  const std::string user = getpwuid(getuid())->pw_name;
  run_command({"partner", "add", "p", make_url("sftp", get_path("in")), "--user", user, "--ssh-key",
               get_path("user"), "--passphrase", "phrase"});
  BOOST_TEST(contains(get_test_error("p"), "has no host_key"));
  run_command({"partner", "set", "p", "--host-key", "@" + get_path("stranger.pub")});
  BOOST_TEST(contains(deliver_expecting_failure("p"), read_file(get_path("host.pub")).substr(0, 80)));
  BOOST_TEST(!contains(daemon->read_stderr(), "Accepted"));

  run_command({"partner", "set", "p", "--host-key", "@" + get_path("host.pub")});
  check_uploads();
  run_command({"partner", "set", "p", "--host-key", "@" + get_path("second.pub"), "--file-name",
               "{partner}-{task}.edi"});
  const std::size_t logged = daemon->read_stderr().size();
  const Strings ids = deliver_many("p", 20);
  for (const std::string& id : ids) wait_for_status(id, "DONE");
  BOOST_TEST(contains(collect_uploads(), "p-" + ids.back() + ".edi=19 "));
  const std::string logins = daemon->read_stderr().substr(logged);
  BOOST_TEST((contains(logins, "Accepted") && logins.find("Accepted") == logins.rfind("Accepted")), logins);

  run_command({"partner", "set", "p", "--url", make_url("sftp", get_path("missing"))});
  BOOST_TEST(contains(get_test_error("p"), "no directory"));
  run_command({"partner", "set", "p", "--user", user, "--ssh-key", get_path("stranger")});
  BOOST_TEST(contains(get_test_error("p"), "refused the login"));
}

BOOST_FIXTURE_TEST_CASE(vsftpd_receives_files_with_and_without_tls, TransportFixture) {
  make_certificates();
  // The PASV reply names another address, to which the client must not connect.
  start_ftp_daemon("cmds_denied=EPSV\npasv_address=127.0.0.2\n");
  run_command({"partner", "add", "p", make_url("ftp", "/in"), "--user", "ftp", "--password", "wrong"});
  run_command({"partner", "set", "p", "--user", "ftp", "--password", "open sesame"});
  check_uploads();
  BOOST_TEST(!has_blocked_connection());
  run_command({"partner", "set", "p", "--ca", get_path("ca.pem")});
  BOOST_TEST(contains(deliver_expecting_failure("p"), "SSL"));

  for (const bool implicit : {false, true}) {
    start_ftp_daemon(implicit ? "ssl_enable=YES\nimplicit_ssl=YES\n" : "ssl_enable=YES\n");
    run_command({"partner", "set", "p", "--url", make_url(implicit ? "ftps" : "ftp", "/in"), "--ca",
                 get_path("stranger.pem")});
    BOOST_TEST(contains(get_test_error("p"), "certificate"));
    run_command({"partner", "set", "p", "--ca", get_path("ca.pem")});
    check_uploads();
  }
  run_command({"partner", "set", "p", "--user", "ftp", "--password", "wrong"});
  BOOST_TEST(contains(get_test_error("p"), "refused the login"));
}

BOOST_FIXTURE_TEST_CASE(interrupt_cancels_upload_before_rename, TransportFixture) {
  start_ftp_daemon("anon_max_rate=1000\n");
  run_command({"partner", "add", "p", make_url("ftp", "/in"), "--user", "ftp", "--password", "open sesame",
               "--timeout", "1h"});
  const std::string id =
      run_command({"deliver", "p", server_directory.write("slow", std::string(2'000'000, 'x'))});
  BOOST_REQUIRE(wait_until([&] { return std::filesystem::exists(get_path("in/." + id + ".part")); }));
  run_command({"interrupt", id});
  BOOST_TEST(get_string(wait_for_status(id, "STOPPED"), "/run_state") == "INTERRUPTED");
  BOOST_TEST(std::filesystem::is_empty(get_path("in")));
  wait_for_status(deliver("p", ""), "DONE");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
