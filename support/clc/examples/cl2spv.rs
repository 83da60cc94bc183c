//! `cl2spv FILE.cl OUT.spv [OPTIONS]` shows what the driver gets from the OpenCL layer.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    zeolite_settings::init_logging();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output, options @ ..] = &arguments[..] else {
        return Err("usage: cl2spv FILE.cl OUT.spv [OPTIONS]".into());
    };
    match zeolite_clc::compile_program(std::fs::read(input)?, &options.join(" ")) {
        Ok(compiled) => {
            eprint!("{}", compiled.log);
            Ok(std::fs::write(output, compiled.spirv)?)
        }
        Err(log) => {
            eprint!("{log}");
            std::process::exit(1)
        }
    }
}
