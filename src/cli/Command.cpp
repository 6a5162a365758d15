#include "cli/Command.h"

#include "cli/Console.h"
#include "compile/Options.h"
#include "support/Error.h"
#include "support/FileLedger.h"

#include "llvm/ADT/StringExtras.h"

#include <CLI/CLI.hpp>

namespace glassine {

void Parser::positional(StringRef name, std::string &value, StringRef help) {
  app.add_option(name.str(), value, help.str())->required()->type_name("");
}

void Parser::option(StringRef names, StringRef valueName, StringRef help, Handler handle) {
  auto named = [name = names.split(',').first.str(), handle,
                echo = echo](const CLI::results_t &values) {
    if (echo)
      llvm::append_values(*echo, name, values.front());
    try {
      handle(values.front());
    } catch (const Error &error) {
      fail<Error>("{0}: {1}", name, error.what());
    }
    return true;
  };
  // One use at a time, or CLI11 would take a value in brackets for a list of uses.
  app.add_option(names.str(), CLI::callback_t(named), help.str())
      ->trigger_on_parse()
      ->type_name(valueName.str())
      ->group(heading);
}

void Parser::option(StringRef names, StringRef valueName, StringRef help, std::string &value) {
  option(names, valueName, help, [&value](StringRef text) {
    if (text.empty())
      throw Error("the value is empty");
    value = text;
  });
}

void Parser::output(StringRef names, StringRef valueName, StringRef help, std::string &path) {
  option(names, valueName, help, path);
  outputPaths.push_back(&path);
}

void Parser::flag(StringRef names, StringRef help, std::function<void()> handle) {
  auto echoed = [name = names.split(',').first.str(), handle = std::move(handle), echo = echo] {
    if (echo)
      echo->push_back(name);
    handle();
  };
  app.add_flag_callback(names.str(), echoed, help.str())->group(heading);
}

void Parser::optionalValue(StringRef name, StringRef implied, StringRef help, Handler handle) {
  app.add_flag(name.str() + "{" + implied.str() + "}", help.str())
      ->each(std::move(handle))
      ->group(heading);
}

void Parser::query(StringRef names, StringRef help, std::function<std::string()> answer) {
  auto reply = [answer = std::move(answer)] {
    print(answer());
    throw CLI::Success();
  };
  app.add_flag_callback(names.str(), reply, help.str())->trigger_on_parse()->group(heading);
}

void Parser::trailingCommand(std::vector<std::string> &words) {
  trailingWords = &words;
  app.usage(format("glassine {0} [OPTIONS] -- COMMAND [ARGS]", app.get_name()));
}

/// Moves what follows a command's options to `words`, and returns how many arguments are left.
static int takeTrailing(const CLI::App &command, int argc, char **argv,
                        std::vector<std::string> &words) {
  int end = 2;
  for (; end < argc && argv[end][0] == '-' && StringRef(argv[end]) != "--"; ++end)
    if (const CLI::Option *option = command.get_option_no_throw(argv[end]))
      end += end + 1 < argc && option->get_items_expected_min() > 0;
  words.assign(argv + end + (end < argc && StringRef(argv[end]) == "--"), argv + argc);
  return end;
}

void Parser::examples(ArrayRef<StringRef> lines) {
  app.footer("Examples:\n  " + llvm::join(lines, "\n  "));
}

Command *parseCommandLine(ArrayRef<CommandEntry> commands, int argc, char **argv) {
  CLI::App app("Compiles ONNX models to native code, and runs them.", "glassine");
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->column_width(32);
  app.set_version_flag("--version", format("glassine {0}", version()));
  Parser(app).query("--list-passes", "List the passes and the rewrites", listPasses);
  app.require_subcommand(0, 1);
  Parser(app).examples({"glassine run model.onnx -i image.npy",
                        "glassine compile model.onnx -o libmodel.so", "glassine run --help"});
  SmallVector<StringRef> names;
  SmallVector<const std::string *> outputs;
  for (const CommandEntry &entry : commands) {
    CLI::App &subcommand = *app.add_subcommand(entry.name.str(), entry.summary.str());
    Parser parser(subcommand);
    entry.command->declare(parser);
    if (auto *words = parser.unparsedArguments(); words && argc > 1 && entry.name == argv[1]) {
      words->assign(argv + 2, argv + argc);
      return entry.command.get();
    }
    if (auto *words = parser.trailingArguments(); words && argc > 1 && entry.name == argv[1])
      argc = takeTrailing(subcommand, argc, argv, *words);
    names.push_back(entry.name);
    llvm::append_range(outputs, parser.outputs());
  }
  if (argc > 1 && argv[1][0] != '-' && !llvm::is_contained(names, argv[1]))
    fail<Error>("there is no command '{0}'; choose from {1}", argv[1], llvm::join(names, ", "));

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    std::ostringstream text;
    app.exit(request, text, text);
    print(text.str());
    return nullptr;
  } catch (const CLI::ParseError &error) {
    std::string command = app.get_subcommands().empty() ? "" : argv[1] + std::string(" ");
    fail<Error>("{0}\n  hint: see 'glassine {1}--help'", error.what(), command);
  }
  for (const std::string *path : outputs)
    FileLedger::reserve(*path);
  for (const CommandEntry &entry : commands)
    if (app.got_subcommand(entry.name.str()))
      return entry.command.get();
  fail<Error>("a command is needed: {0}\n  hint: see 'glassine --help'", llvm::join(names, ", "));
}

int64_t parseCount(StringRef text) {
  int64_t count = 0;
  if (text.getAsInteger(10, count) || count < 0)
    fail<Error>("'{0}' is not a whole number of 0 or more", text);
  return count;
}

std::pair<std::string, StringRef> splitAssignment(StringRef text, StringRef form) {
  if (!text.contains('='))
    fail<Error>("'{0}' is not of the form {1}", text, form);
  auto [name, value] = text.rsplit('=');
  return {name.str(), value};
}

} // namespace glassine
