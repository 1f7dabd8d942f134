// A tool's table of options, from which its help and completions follow. CLI11 does the parsing,
// behind this header because it is slow to compile.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dragon {

class CommandLine {
 public:
  struct Text {
    std::string tool;
    std::string operands;  // As the usage line shows them.
    std::string summary;
    std::string examples;
  };

  explicit CommandLine(const Text& text);
  ~CommandLine();

  // The heading under which the help shows the options that follow.
  void section(const std::string& heading);

  // `names` is as in "-x,--one-file-system". `value` is a placeholder, or choices as in "lz4|off".
  void flag(const std::string& names, bool& target, const std::string& help);
  // A flag that may be repeated, as in -vv.
  void counted_flag(const std::string& names, size_t& target, const std::string& help);
  // --name=CHOICE, or --name for the first choice. `target` is unchanged if the flag is absent.
  void flag_with_choices(const std::string& name, const std::string& choices, std::string& target,
                         const std::string& help);
  void option(const std::string& names, const std::string& value,
              std::optional<std::string>& target, const std::string& help);
  void repeatable(const std::string& names, const std::string& value,
                  std::vector<std::string>& target, const std::string& help);
  // What a placeholder such as NAME stands for, so that shells can complete it.
  void choices(const std::string& value, std::vector<std::string_view> choices);

  // Returns the operands, or nullopt after --help or --version. Throws UsageError.
  std::optional<std::vector<std::string>> parse(int argc, const char* const* argv);

  // After parse(): of these long names, the one that was given last. Empty if none was.
  std::string last_of(const std::vector<std::string>& names) const;
  // After parse(): throw UsageError for the first given option that is in `names` (refuse) or is
  // not (refuse_all_but). `names` holds long option names or section headings.
  void refuse(const std::vector<std::string>& names, const std::string& reason) const;
  void refuse_all_but(const std::vector<std::string>& names, const std::string& reason) const;

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;
};

}  // namespace dragon
