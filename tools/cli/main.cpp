#include <exception>
#include <iostream>

#include "tools/cli/output.hpp"
#include "tools/cli/parser.hpp"

int main(int argc, char** argv) {
  namespace cli = waybill::cli;
  try {
    const int code = cli::parse_and_run(cli::program(), {argv + 1, argv + argc});
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return code;
  } catch (const cli::UsageError& error) {
    cli::print_error(error.what());
    return 2;
  } catch (const std::exception& error) {
    cli::print_error(error.what());
    return 1;
  }
}
