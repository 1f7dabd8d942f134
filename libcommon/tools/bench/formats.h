// Figures as dragon-bench prints and plots them.
#pragma once

#include "tools/bench/figures.h"

namespace dragon::bench {

struct Rendering {
  std::string text;
  std::string json;
  std::string svg;
};

// Bars are drawn only on a terminal.
Rendering render_stages(const Figures& figures, bool is_terminal);
Rendering render_sweep(const Figures& figures, bool is_terminal);

}  // namespace dragon::bench
