// A plugin that keeps clang-tidy's checks to the project's own declarations. Without it, clang-tidy 16 spends
// most of its time instantiating and matching the system headers of each file, only to discard what it finds
// there.
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <clang/Sema/Sema.h>
#include <clang/Sema/SemaConsumer.h>

namespace {

// JSON's templates are the only way to the project's own for to_json and from_json, so they stay.
bool is_not_worth_instantiating(const clang::Decl& declaration, const clang::SourceManager& sources) {
  const clang::SourceLocation place = sources.getExpansionLoc(declaration.getLocation());
  return sources.isInSystemHeader(place) && !sources.getFilename(place).contains("/nlohmann/");
}

class ScopeNarrower final : public clang::SemaConsumer {
 public:
  void InitializeSema(clang::Sema& sema) override { sema_ = &sema; }

  // These come from the precompiled header, before there is a Sema.
  void HandleInterestingDecl(clang::DeclGroupRef) override {}

  // Clang puts off these bodies to the end of the file. One that decides a type or a constant is not among
  // them.
  bool HandleTopLevelDecl(clang::DeclGroupRef) override {
    llvm::erase_if(sema_->PendingInstantiations, [this](const auto& pending) {
      return is_not_worth_instantiating(*pending.first, sema_->getSourceManager());
    });
    sema_->UndefinedButUsed.clear();  // They would be errors now. The build finds those that are real.
    return true;
  }

  void HandleTranslationUnit(clang::ASTContext& context) override {
    std::vector<clang::Decl*> own;
    // This leaves the precompiled header unread, so that header must hold nothing of the project's.
    for (clang::Decl* declaration : context.getTranslationUnitDecl()->noload_decls()) {
      const clang::SourceLocation place = declaration->getLocation();
      if (place.isValid() && !context.getSourceManager().isInSystemHeader(place)) own.push_back(declaration);
    }
    context.setTraversalScope(own);
  }

 private:
  clang::Sema* sema_ = nullptr;
};

class SkipSystemHeaders final : public clang::PluginASTAction {
 public:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance&, llvm::StringRef) override {
    return std::make_unique<ScopeNarrower>();
  }
  bool ParseArgs(const clang::CompilerInstance&, const std::vector<std::string>&) override { return true; }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

const clang::FrontendPluginRegistry::Add<SkipSystemHeaders> registration(
    "skip-system-headers", "Hides system headers from AST matchers");

}  // namespace
