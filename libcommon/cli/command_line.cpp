#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/version.h"
#include "formats/json.h"
#include "io/output.h"

namespace dragon {
namespace {

void print(const std::string& text) { Output("-").commit(text); }

}  // namespace

struct CommandLine::Parser {
  static std::vector<std::string> names_of(const CLI::Option& option) {
    std::vector<std::string> names;
    for (const std::string& name : option.get_snames()) names.push_back("-" + name);
    for (const std::string& name : option.get_lnames()) names.push_back("--" + name);
    return names;
  }

  // The help is laid out here, since CLI11's own differs from one version to the next.
  std::string options_help() const {
    std::string help;
    std::string heading;
    for (const CLI::Option* const option : app.get_options()) {
      if (option->get_group().empty()) continue;
      if (std::exchange(heading, option->get_group()) != option->get_group())
        help += "\n" + heading + ":\n";
      std::string usage = fmt::format("{}{}", option->get_snames().empty() ? "    " : "",
                                      fmt::join(names_of(*option), ", "));
      if (const std::string value = option->get_type_name(); !value.empty())
        usage += option->get_items_expected_min() != 0 ? " " + value : "[=" + value + "]";
      help += fmt::format("  {:<28}  {}\n", usage, option->get_description());
    }
    return help;
  }

  // For scripts/make-completions.
  std::string option_table() const {
    std::vector<Json> rows;
    for (const CLI::Option* const option : app.get_options()) {
      if (option->get_group().empty()) continue;
      const auto known = choices.find(option->get_type_name());
      Json row =
          Json::object().add("names", names_of(*option)).add("value", option->get_type_name());
      row.add("needs_value", option->get_items_expected_min() != 0);
      row.add("choices", known != choices.end() ? known->second : std::vector<std::string_view>());
      rows.push_back(row.add("help", option->get_description()));
    }
    return Json(rows).text() + "\n";
  }

  void refuse_where(bool is_named, const std::vector<std::string>& names,
                    const std::string& reason) const {
    for (const CLI::Option* const option : app.parse_order()) {
      const bool matches = std::ranges::count(names, option->get_name()) != 0 ||
                           std::ranges::count(names, option->get_group()) != 0;
      if (matches == is_named) throw UsageError(option->get_name(), reason);
    }
  }

  // A single letter says too little for a suggestion.
  std::string suggestion_for(const std::string& argument) const {
    std::string typed = to_lower(argument.substr(0, argument.find('=')));
    typed.erase(0, typed.find_first_not_of('-'));
    if (typed.size() < 2) return "";
    std::vector<std::string_view> names;
    for (const CLI::Option* const option : app.get_options()) {
      if (!option->get_group().empty())
        names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
    }
    return fmt::format("the nearest is --{}; ", nearest_to(typed, names));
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
    std::ranges::reverse(arguments);  // CLI11 takes them in reverse.
    app.parse(arguments);
  }

  Text text;
  CLI::App app;
  std::map<std::string, std::vector<std::string_view>> choices;
};

CommandLine::CommandLine(const Text& text) : parser_(std::make_unique<Parser>()) {
  parser_->text = text;
  parser_->app.set_help_flag();
}

CommandLine::~CommandLine() = default;

void CommandLine::section(const std::string& heading) {
  parser_->app.option_defaults()->group(heading);
}

void CommandLine::choices(const std::string& value, std::vector<std::string_view> choices) {
  parser_->choices[value] = std::move(choices);
}

void CommandLine::flag(const std::string& names, bool& target, const std::string& help) {
  parser_->app.add_flag(names, target, help)->disable_flag_override();
}

void CommandLine::counted_flag(const std::string& names, size_t& target, const std::string& help) {
  const auto store = [&target](std::int64_t count) { target = static_cast<size_t>(count); };
  parser_->app.add_flag_function(names, store, help)->disable_flag_override();
}

void CommandLine::flag_with_choices(const std::string& name, const std::string& choices,
                                    std::string& target, const std::string& help) {
  parser_->app.add_flag(name + "{" + choices.substr(0, choices.find('|')) + "}", target, help)
      ->type_name(choices);
}

void CommandLine::option(const std::string& names, const std::string& value,
                         std::optional<std::string>& target, const std::string& help) {
  parser_->app
      .add_option_function<std::string>(names,
                                        [&target](const std::string& given) { target = given; })
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
      ->type_name(value)
      ->description(help);
}

void CommandLine::repeatable(const std::string& names, const std::string& value,
                             std::vector<std::string>& target, const std::string& help) {
  // Bound to a vector, CLI11 would consume the operands after it and split [a,b] in two.
  parser_->app
      .add_option(names,
                  [&target](const CLI::results_t& given) {
                    target = given;
                    return true;
                  })
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name(value)
      ->description(help);
}

std::optional<std::vector<std::string>> CommandLine::parse(int argc, const char* const* argv) {
  bool help = false;
  bool version = false;
  section("General");
  flag("-h,--help", help, "show this help");
  flag("-V,--version", version, "show the version, the SIMD level and whether CUDA is built in");
  bool table = false;
  section("");  // Hidden.
  flag("--option-table", table, "");

  // Operands are paths, which CLI11 might interpret, so collect them as unparsed extras.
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
      throw UsageError(operand, "no such option; " + parser_->suggestion_for(operand) + remedy);
  }
  if (dashes != end) operands.insert(operands.end(), dashes + 1, end);

  if (help) {
    print(fmt::format("Usage: {} [OPTION...]{}\n{}\n{}\nExamples:\n{}", text.tool,
                      text.operands.empty() ? "" : " " + text.operands, text.summary,
                      parser_->options_help(), text.examples));
  } else if (version) {
    print(fmt::format("{} {}\nSIMD: {}\nCUDA: {}\n", text.tool, dragon::version(),
                      name_of(chosen_simd_level()), DRAGON_CUDA_STATUS));
  } else if (table) {
    print(parser_->option_table());
  }
  return help || version || table ? std::nullopt : std::optional(std::move(operands));
}

std::string CommandLine::last_of(const std::vector<std::string>& names) const {
  std::string last;
  for (const CLI::Option* const option : parser_->app.parse_order()) {
    if (std::ranges::count(names, option->get_name()) != 0) last = option->get_name();
  }
  return last;
}

void CommandLine::refuse(const std::vector<std::string>& names, const std::string& reason) const {
  parser_->refuse_where(true, names, reason);
}

void CommandLine::refuse_all_but(const std::vector<std::string>& names,
                                 const std::string& reason) const {
  parser_->refuse_where(false, names, reason);
}

}  // namespace dragon
