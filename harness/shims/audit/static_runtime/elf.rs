//! The functions that a 64-bit ELF file defines.

const SYMTAB: usize = 2;
const DYNSYM: usize = 11;
const SECTION_HEADER: usize = 64;
const SYMBOL: usize = 24;
const FUNCTION: u8 = 2;

pub struct FunctionSymbol<'a> {
    pub name: &'a [u8],
    pub address: usize,
    pub size: usize,
}

fn number(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    let bytes = bytes.get(at..)?.get(..width)?;
    Some(bytes.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
}

/// The functions whose names start with one of `prefixes`. A stripped file lists only its exports.
pub fn functions<'a>(file: &'a [u8], prefixes: &[&[u8]]) -> Option<Vec<FunctionSymbol<'a>>> {
    if !file.starts_with(b"\x7fELF\x02\x01") {
        return None;
    }
    let headers = file.get(number(file, 40, 8)?..)?.get(..number(file, 60, 2)? * SECTION_HEADER)?;
    let section = |index: usize| headers.chunks(SECTION_HEADER).nth(index);
    let of_kind = |kind| headers.chunks(SECTION_HEADER).find(|it| number(it, 4, 4) == Some(kind));
    let contents = |header| file.get(number(header, 24, 8)?..)?.get(..number(header, 32, 8)?);
    let table = of_kind(SYMTAB).or_else(|| of_kind(DYNSYM))?;
    let names = contents(section(number(table, 40, 4)?)?)?;
    let function = |symbol: &[u8]| {
        let is_defined = symbol[4] & 15 == FUNCTION && number(symbol, 6, 2)? != 0;
        let name = names.get(number(symbol, 0, 4)?..).filter(|_| is_defined)?;
        prefixes.iter().find(|prefix| name.starts_with(prefix))?;
        let name = name.split(|&byte| byte == 0).next()?;
        Some(FunctionSymbol { name, address: number(symbol, 8, 8)?, size: number(symbol, 16, 8)? })
    };
    Some(contents(table)?.chunks_exact(SYMBOL).filter_map(function).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_lists_its_functions_and_a_cut_or_damaged_one_does_not_panic() {
        let mut file = std::fs::read("/proc/self/exe").expect("the test's own file");
        let found = functions(&file, &[b"main"]).expect("it is ELF");
        assert!(found.iter().any(|function| function.name == b"main" && function.size > 0));
        assert!(functions(&file[..file.len() - 1], &[b"la_"]).is_none());
        file[40..48].fill(0xff);
        assert!(functions(&file, &[b"la_"]).is_none());
    }
}
