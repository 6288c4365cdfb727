// The commands. Each calls the runtime, prints what it returns, and gives the exit code.
#pragma once

#include <vector>

#include "cli/arguments.h"
#include "toolkit/flags/flags.h"

namespace heed::cli {

struct Command {
  const char* name;
  int (*run)(const Arguments&);
  void (*declare)(flags::Flags&, Arguments&);
  const char* summary;
  std::vector<const char*> examples;  // For --help. A test runs them all, in the table's order.
};

std::vector<Command> commands();

int list_models(const Arguments& arguments);
int new_spec(const Arguments& arguments);
int print_completion(const Arguments& arguments);

int check(const Arguments& arguments);
int show_ir(const Arguments& arguments);
int opt(const Arguments& arguments);
int explain(const Arguments& arguments);
int format(const Arguments& arguments);
int run(const Arguments& arguments);
int gradcheck(const Arguments& arguments);

int train(const Arguments& arguments);

int translate(const Arguments& arguments);
int score(const Arguments& arguments);
int eval(const Arguments& arguments);
int report(const Arguments& arguments);

int export_model(const Arguments& arguments);

}  // namespace heed::cli
