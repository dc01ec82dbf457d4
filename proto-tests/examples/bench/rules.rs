//! Access rules that are as costly as a hundred can be.

use proto_tests::pki::Folder;

/// Every rule is for every client, and only the last allows the benchmark's topics.
pub fn write_hundred(folder: &Folder) -> String {
    let rule = |stem: &str| {
        let names = format!("[\"{stem}\", \"{stem}-*\"]");
        format!("[[allow]]\nwho = \"*\"\nwrite = {names}\nread = {names}\ngroups = {names}\n")
    };
    let others: String = (1..100).map(|team| rule(&format!("team-{team}"))).collect();
    folder.write("rules.toml", others + &rule("orders"))
}
