//! The `grants` setting: a relation ends up with exactly the privileges that it lists.

use siltstone_core::{Diagnostic, Json, Relation, RelationType};

use crate::connection::Grant;
use crate::{Result, Session, names};

/// Grants what `setting` lists and, with `should_revoke`, takes back all that it does not.
pub fn apply_grants(
    session: &Session,
    relation: &Relation,
    kind: RelationType,
    setting: &Json,
    should_revoke: bool,
) -> Result<()> {
    let Some(privileges) = setting.as_object().filter(|privileges| !privileges.is_empty()) else { return Ok(()) };
    let dialect = session.dialect();
    if !session.capabilities().grants {
        session.events().notice(format!("Grants are not supported by {}, so none were applied.", dialect.name()));
        return Ok(());
    }

    let mut wanted = Vec::new();
    for (privilege, grantees) in privileges {
        for grantee in grantees.as_array().map_or(std::slice::from_ref(grantees), Vec::as_slice) {
            let Some(grantee) = grantee.as_str() else {
                return Err(Diagnostic::compilation(format!("The grantee {grantee} of '{privilege}' is not a name")));
            };
            wanted.push(Grant { privilege: privilege.clone(), grantee: grantee.to_owned() });
        }
    }
    let current = if should_revoke { session.with_connection(|open| open.grants(relation))? } else { Vec::new() };
    let revokes = current.iter().filter(|it| !contains(&wanted, it)).map(|it| dialect.revoke(relation, kind, it));
    let grants = wanted.iter().filter(|it| !contains(&current, it)).map(|it| dialect.grant(relation, kind, it));
    let statements: Vec<_> = revokes.chain(grants).collect();
    if statements.is_empty() {
        let name = dialect.render(relation);
        session.events().debug(format!("On {name}: All grants are in place, no revocation or granting needed."));
    }
    statements.iter().try_for_each(|sql| session.execute(sql).map(drop))
}

fn contains(grants: &[Grant], grant: &Grant) -> bool {
    let bare = |grantee: &str| names::identifier(grantee).map_or_else(|| grantee.to_owned(), |(name, _)| name);
    grants.iter().any(|other| {
        other.privilege.eq_ignore_ascii_case(&grant.privilege)
            && bare(&other.grantee).eq_ignore_ascii_case(&bare(&grant.grantee))
    })
}
