# Writes the file FROM as the C++ source TO.
file(READ ${FROM} bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${bytes})
file(WRITE ${TO} "#include <string_view>
namespace waybill::supervisor {
using namespace std::string_view_literals;
std::string_view get_executable_image() { return \"${bytes}\"sv; }
}
")
