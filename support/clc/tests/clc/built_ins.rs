//! Calls every overload that clang's full header declares for our dialect.

use crate::{Compiler, disassemble};
use std::process::Command;
use zeolite_clc::{Capabilities, Dialect, Product};

/// The name, result and parameters of each.
fn declarations(compiler: &Compiler, dialect: &Dialect) -> Vec<(String, String, Vec<String>)> {
    let names = || dialect.extensions.iter().chain(&dialect.features);
    let output = Command::new(&compiler.clang)
        .args("-cc1 -triple spirv64 -cl-std=CL3.0 -finclude-default-header -ast-dump".split(' '))
        .arg(names().fold("-cl-ext=-all".to_owned(), |list, name| list + ",+" + name))
        .args(names().map(|name| format!("-D{name}=1")))
        .args(["-x", "cl", "/dev/null"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let parse = |line: &str| {
        let (before, ty) = line.strip_prefix("|-FunctionDecl")?.split_once(" '")?;
        let (result, parameters) = ty.split_once('\'')?.0.split_once('(')?;
        let parameters = parameters.split_once(')')?.0.split(", ").filter(|ty| *ty != "void");
        let name = before.rsplit(' ').next()?;
        Some((name.into(), result.into(), parameters.map(Into::into).collect()))
    };
    String::from_utf8(output.stdout).unwrap().lines().filter_map(parse).collect()
}

#[test]
fn every_built_in_is_valid_and_imports_nothing() {
    let mut compiler = Compiler::new();
    compiler.dialect = Dialect::new(Capabilities::ALL);
    let declarations = declarations(&compiler, &compiler.dialect);
    assert!(declarations.len() > 10_000, "{}", declarations.len());
    let mut source = String::new();
    for (index, (name, result, types)) in declarations.iter().enumerate() {
        let is_depth = types.iter().any(|ty| ty.contains("_depth_t"));
        if name == "printf" || is_depth {
            continue;
        }
        let parameters: Vec<_> = (0..).zip(types).map(|(n, ty)| format!("{ty} a{n}")).collect();
        let mut args: Vec<_> = (0..types.len()).map(|n| format!("a{n}")).collect();
        if name.contains("clustered") {
            args[types.len() - 1] = "4u".into();
        }
        let (parameters, args) = (parameters.join(", "), args.join(", "));
        source += &format!("{result} f{index}({parameters}) {{ return {name}({args}); }}\n");
    }
    for options in ["-cl-std=CL3.0 -w", "-cl-std=CL3.0 -w -cl-fast-relaxed-math"] {
        let compiled = compiler.compile(source.as_bytes(), options, &[], Product::Object);
        let text = disassemble(&compiler, &compiled.unwrap_or_else(|log| panic!("{log}")));
        let imports: Vec<_> = text.lines().filter(|line| line.ends_with(" Import")).collect();
        assert!(imports.is_empty(), "{imports:#?}");
    }
}
