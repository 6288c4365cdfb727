// The flags that choose a program, and the form that it is shown in.
#include "toolkit/flags/tables.h"
#include "toolkit/inspect/show/listing.h"

namespace heed::flags {

void mode_flag(Flags& f, show::ListingOptions& l) {
  using enum frontend::Mode;
  f.choice<frontend::Mode>("--mode", l.mode,
                           {{"train", Train}, {"score", Score}, {"decode", Predict}},
                           "The program of training, validation or search [train]");
}

void disable_flag(Flags& f, show::ListingOptions& l) {
  f.list("--disable", "PASS,...", l.disabled, "Leave these passes out");
}

void listing_flags(Flags& f, show::ListingOptions& l, bool from_spec) {
  using enum show::Emit;
  Choices<show::Emit> forms{{"graph", Graph},  {"loops", Loops}, {"llvm", Llvm},
                            {"asm", Assembly}, {"ptx", Ptx},     {"dot", Dot}};
  if (from_spec) {
    forms.emplace_back("html", Html);
    f.text("--after", "PASS", l.after, "Stop after this pass").excludes("--all");
    f.flag("--source", l.source, "Put source lines above the values that they became");
  }
  f.choice<show::Emit>("--emit", l.emit, forms, "The form to print [graph]");
  f.text("--arch", "NAME", l.architecture, "The GPU that --emit ptx is for: sm_80 or sm_90");
  f.flag("--all", l.all, "The program after each pass").excludes("--diff");
  f.flag("--diff", l.diff, "What each pass changed");
}

}  // namespace heed::flags
