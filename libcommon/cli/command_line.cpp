#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/version.h"
#include "io/output.h"

namespace dragon {
namespace {

void print(const std::string& text) { Output("-").commit(text); }

}  // namespace

struct CommandLine::Parser {
  // The help is laid out here, since CLI11's own differs from one version to the next.
  void describe(const std::string& names, const std::string& value, const std::string& help) {
    const size_t comma = names.find(',');
    const std::string spelled = comma != std::string::npos
                                    ? names.substr(0, comma) + ", " + names.substr(comma + 1)
                                : names.starts_with("--") ? "    " + names
                                                          : names;
    options_help +=
        fmt::format("  {:<28}  {}\n", value.empty() ? spelled : spelled + " " + value, help);
  }

  void refuse_where(bool is_named, const std::vector<std::string>& names,
                    const std::string& reason) const {
    for (const CLI::Option* const option : app.parse_order()) {
      const bool matches = std::ranges::count(names, option->get_name()) != 0 ||
                           std::ranges::count(names, option->get_group()) != 0;
      if (matches == is_named) throw UsageError(option->get_name(), reason);
    }
  }

  bool takes_value(const std::string& name) const {
    const CLI::Option* const option = app.get_option_no_throw(name);
    return option != nullptr && option->get_items_expected_min() != 0;
  }

  // Whether the argument after this one is its value, as after `--output`, `-o` or `-zo`.
  bool wants_next(const std::string& argument) const {
    if (argument.starts_with("--")) return takes_value(argument);
    for (size_t i = 1; argument.starts_with('-') && i < argument.size(); ++i) {
      if (takes_value({'-', argument[i]})) return i + 1 == argument.size();
    }
    return false;
  }

  // CLI11 reads `--option=` as `--option`, and takes the next argument for its value. So the empty
  // value is given to it as an argument of its own.
  void parse(std::span<const char* const> given) {
    std::vector<std::string> arguments;
    bool is_value = false;
    for (std::string argument : given) {
      const bool is_option = !std::exchange(is_value, !is_value && wants_next(argument));
      const std::string name = argument.substr(0, argument.size() - 1);
      if (is_option && argument.starts_with("--") && argument.ends_with('=') && takes_value(name)) {
        arguments.push_back(name);
        argument.clear();
      }
      arguments.push_back(std::move(argument));
    }
    std::ranges::reverse(arguments);  // As CLI11 wants them.
    app.parse(arguments);
  }

  Text text;
  CLI::App app;
  std::string options_help;
};

CommandLine::CommandLine(const Text& text) : parser_(std::make_unique<Parser>()) {
  parser_->text = text;
  parser_->app.set_help_flag();
}

CommandLine::~CommandLine() = default;

void CommandLine::section(const std::string& heading) {
  parser_->app.option_defaults()->group(heading);
  parser_->options_help += "\n" + heading + ":\n";
}

void CommandLine::flag(const std::string& names, bool& target, const std::string& help) {
  parser_->app.add_flag(names, target)->disable_flag_override();
  parser_->describe(names, "", help);
}

void CommandLine::flag_with_choices(const std::string& name, const std::string& choices,
                                    std::string& target, const std::string& help) {
  parser_->app.add_flag(name + "{" + choices.substr(0, choices.find('|')) + "}", target);
  parser_->describe(name + "[=" + choices + "]", "", help);
}

void CommandLine::option(const std::string& names, const std::string& value,
                         std::optional<std::string>& target, const std::string& help) {
  parser_->app
      .add_option_function<std::string>(names,
                                        [&target](const std::string& given) { target = given; })
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
      ->type_name(value);
  parser_->describe(names, value, help);
}

void CommandLine::repeatable(const std::string& names, const std::string& value,
                             std::vector<std::string>& target, const std::string& help) {
  // As a plain vector, it would swallow the operands after it and take [a,b] for two values.
  parser_->app
      .add_option(names,
                  [&target](const CLI::results_t& given) {
                    target = given;
                    return true;
                  })
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name(value);
  parser_->describe(names, value, help);
}

std::optional<std::vector<std::string>> CommandLine::parse(int argc, const char* const* argv) {
  bool help = false;
  bool version = false;
  section("General");
  flag("-h,--help", help, "show this help");
  flag("--version", version, "show the version, the SIMD level and whether CUDA is built in");

  // Operands are paths, and CLI11 would read meaning into some, so it is left to pass them over.
  const Text& text = parser_->text;
  const std::string remedy = "see " + text.tool + " --help";
  const char* const* const end = argv + argc;
  const char* const* const dashes = std::find(argv + 1, end, std::string_view("--"));
  parser_->app.allow_extras();
  try {
    parser_->parse({argv + 1, dashes});
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what(), remedy);
  }
  std::vector<std::string> operands = parser_->app.remaining();
  for (const std::string& operand : operands) {
    if (operand.size() > 1 && operand[0] == '-')
      throw UsageError(operand, "no such option; " + remedy);
  }
  if (dashes != end) operands.insert(operands.end(), dashes + 1, end);

  if (help) {
    print(fmt::format("Usage: {} [OPTION...]{}\n{}\n{}\nExamples:\n{}", text.tool,
                      text.operands.empty() ? "" : " " + text.operands, text.summary,
                      parser_->options_help, text.examples));
  } else if (version) {
    print(fmt::format("{} {}\nSIMD: {}\nCUDA: {}\n", text.tool, dragon::version(),
                      name_of(chosen_simd_level()), DRAGON_CUDA_STATUS));
  }
  return help || version ? std::nullopt : std::optional(std::move(operands));
}

void CommandLine::refuse(const std::vector<std::string>& names, const std::string& reason) const {
  parser_->refuse_where(true, names, reason);
}

void CommandLine::refuse_all_but(const std::vector<std::string>& names,
                                 const std::string& reason) const {
  parser_->refuse_where(false, names, reason);
}

}  // namespace dragon
