//! Code that nobody should be asked to test.

use ruff_python_ast::helpers::map_callable;
use ruff_python_ast::{Expr, ExprCall, Keyword, Stmt, StmtClassDef};

use crate::python::meaning::is_type_checking;
use crate::python::{dotted, is_main_guard, last_name};

const LOG_METHODS: [&str; 8] = [
    "debug",
    "info",
    "warning",
    "warn",
    "error",
    "exception",
    "critical",
    "log",
];
const TYPE_MAKERS: [&str; 7] = [
    "TypeVar",
    "ParamSpec",
    "TypeVarTuple",
    "NewType",
    "TypedDict",
    "ForwardRef",
    "getLogger",
];
const TYPE_FORMS: [&str; 9] = [
    "Literal",
    "Union",
    "Optional",
    "Callable",
    "Annotated",
    "List",
    "Dict",
    "Tuple",
    "Type",
];
/// Module attributes that describe and do not act.
const METADATA: [&str; 17] = [
    "__all__",
    "__slots__",
    "__version__",
    "__author__",
    "__email__",
    "__license__",
    "__copyright__",
    "__doc__",
    "__description__",
    "__url__",
    "__maintainer__",
    "__authors__",
    "__author_email__",
    "__credits__",
    "__status__",
    "__title__",
    "TYPE_CHECKING",
];

const FIELD_DETAILS: [&str; 10] = [
    "null",
    "blank",
    "max_length",
    "max_digits",
    "decimal_places",
    "choices",
    "widget",
    "related_name",
    "label",
    "upload_to",
];
/// What a form's `Meta` says about its looks, and what a model's says only to its migrations.
const META_LISTINGS: [&str; 6] = [
    "widgets",
    "labels",
    "help_texts",
    "error_messages",
    "indexes",
    "permissions",
];
/// How a page of Django's admin is laid out. What may be edited there, as in `readonly_fields`, is a rule.
const ADMIN_LOOKS: [&str; 10] = [
    "list_display",
    "list_display_links",
    "list_filter",
    "list_per_page",
    "search_fields",
    "date_hierarchy",
    "prepopulated_fields",
    "autocomplete_fields",
    "raw_id_fields",
    "extra",
];
const BUILTIN_TYPES: [&str; 12] = [
    "str",
    "bytes",
    "int",
    "float",
    "bool",
    "object",
    "type",
    "list",
    "dict",
    "tuple",
    "set",
    "frozenset",
];
const TRANSLATORS: [&str; 4] = ["_", "N_", "_l", "_lazy"];

/// The condition of a block that never runs under test.
pub fn is_guard(condition: &Expr) -> bool {
    is_type_checking(condition) || is_main_guard(condition)
}

/// A docstring, logging, a declaration, or an `if` that holds only such things.
pub fn is_idle(statement: &Stmt) -> bool {
    match statement {
        Stmt::Expr(it) => match &*it.value {
            Expr::Call(call) => is_logging(&call.func),
            other => other.is_literal_expr(),
        },
        Stmt::Assign(it) => is_metadata(&it.targets[0]),
        Stmt::AugAssign(it) => is_metadata(&it.target),
        Stmt::AnnAssign(it) => {
            last_name(&it.annotation) == Some("TypeAlias") || is_metadata(&it.target)
        }
        Stmt::Raise(it) => it
            .exc
            .as_deref()
            .is_some_and(|error| last_name(map_callable(error)) == Some("NotImplementedError")),
        Stmt::FunctionDef(it) => it
            .decorator_list
            .iter()
            .any(|it| last_name(&it.expression) == Some("overload")),
        Stmt::If(it) => {
            it.elif_else_clauses.is_empty()
                && it
                    .body
                    .iter()
                    .all(|inner| inner.is_expr_stmt() && is_idle(inner))
        }
        Stmt::TypeAlias(_) => true,
        _ => false,
    }
}

fn is_metadata(target: &Expr) -> bool {
    last_name(target).is_some_and(|name| METADATA.contains(&name))
}

fn is_logging(function: &Expr) -> bool {
    let Expr::Attribute(method) = function else {
        return false;
    };
    let owner = last_name(map_callable(&method.value))
        .unwrap_or_default()
        .to_ascii_lowercase();
    let is_logger = owner.split('_').any(|word| word == "log") || owner.contains("logg");
    is_logger && LOG_METHODS.contains(&method.attr.as_str())
}

/// One run sees one version of Python, so it cannot tell where such a test draws its line.
pub fn is_version_test(expression: &Expr) -> bool {
    match expression {
        Expr::Compare(it) => {
            is_python_version(&it.left) || it.comparators.iter().any(is_python_version)
        }
        Expr::UnaryOp(it) => is_version_test(&it.operand),
        Expr::BoolOp(it) => it.values.iter().all(is_version_test),
        other => last_name(other).is_some_and(is_version_flag),
    }
}

pub fn is_python_version(expression: &Expr) -> bool {
    match (dotted(expression).as_deref(), expression) {
        (Some(["sys" | "_sys", "version_info" | "hexversion", ..] | ["version_info", ..]), _) => {
            true
        }
        (_, Expr::Subscript(it)) => is_python_version(&it.value),
        _ => false,
    }
}

/// Such as `PY2`, `IS_PY311` or `PY_3_12_PLUS`.
fn is_version_flag(name: &str) -> bool {
    let name = name.trim_start_matches('_').trim_start_matches("IS_");
    let number = name.strip_prefix("PY").map(|it| it.trim_start_matches('_'));
    number.is_some_and(|it| it.starts_with(['2', '3']))
}

/// An argument that bears only on speed, memory or the place that a warning names.
pub fn is_tuning(call: &ExprCall, keyword: &Keyword) -> bool {
    match keyword.arg.as_deref() {
        Some("slots" | "stacklevel" | "db_index") => last_name(&call.func) != Some("dict"),
        Some("maxsize") => last_name(&call.func) == Some("lru_cache"),
        _ => false,
    }
}

/// A detail of a model's or a form's field, or the name of a constraint. A test could only repeat it.
pub fn describes_a_field(call: &ExprCall, keyword: &Keyword) -> bool {
    let is_a_constraint = matches!(
        dotted(&call.func).as_deref(),
        Some(["models", "CheckConstraint" | "UniqueConstraint"])
    );
    keyword.arg.as_deref().is_some_and(|name| {
        (is_field(call) && FIELD_DETAILS.contains(&name)) || (is_a_constraint && name == "name")
    })
}

/// A statement of a class's body that lists Django's choices or indexes, or gives the looks of a form or of the admin.
pub fn is_a_listing(class: &StmtClassDef, statement: &Stmt) -> bool {
    let Stmt::Assign(assignment) = statement else {
        return false;
    };
    let name = last_name(&assignment.targets[0]).unwrap_or_default();
    let is_listed_by = |base| match last_name(base) {
        Some("TextChoices" | "IntegerChoices") => true,
        Some("ModelAdmin" | "TabularInline" | "StackedInline") => ADMIN_LOOKS.contains(&name),
        _ => false,
    };
    class.bases().iter().any(is_listed_by)
        || (&class.name == "Meta" && META_LISTINGS.contains(&name))
}

/// Such as `field.widget.attrs["placeholder"] = "0.00"`.
pub fn styles_a_widget(statement: &Stmt) -> bool {
    let Stmt::Assign(assignment) = statement else {
        return false;
    };
    let [Expr::Subscript(entry)] = &assignment.targets[..] else {
        return false;
    };
    let is_of_a_widget = entry
        .value
        .as_attribute_expr()
        .is_some_and(|it| &it.attr == "attrs" && last_name(&it.value) == Some("widget"));
    let key = entry.slice.as_string_literal_expr();
    is_of_a_widget
        && key.is_some_and(|it| {
            ["class", "style", "placeholder", "rows", "cols", "size"].contains(&it.value.to_str())
        })
}

fn is_field(call: &ExprCall) -> bool {
    matches!(dotted(&call.func).as_deref(), Some(["models" | "forms", name]) if name.ends_with("Field") || *name == "ForeignKey")
}

/// Whether the first argument is a field's label, or a route that Django's tests look up by its name.
pub fn starts_with_a_label(call: &ExprCall) -> bool {
    let arguments = &call.arguments.args;
    let is_route =
        matches!(dotted(&call.func).as_deref(), Some(["path" | "re_path"])) && arguments.len() > 1;
    (is_route || is_field(call)) && arguments.first().is_some_and(Expr::is_string_literal_expr)
}

/// An entry such as `"error": "No copies are left."`.
pub fn is_message_entry(key: &Expr, value: &Expr) -> bool {
    let [Some(key), Some(value)] =
        [key, value].map(|it| Some(it.as_string_literal_expr()?.value.to_str()))
    else {
        return false;
    };
    value.contains(' ') && (is_message_name(key) || ["error", "detail"].contains(&key))
}

/// An expression whose inside is left alone: typing, a test of Python's version, the length of a sleep, or an
/// f-string, where older Pythons allow little.
pub fn is_opaque(expression: &Expr) -> bool {
    match expression {
        Expr::FString(_) | Expr::TString(_) => true,
        _ if is_version_test(expression) => true,
        Expr::Call(call) => {
            let is_exempt = |name| name == "sleep" || TYPE_MAKERS.contains(&name);
            is_logging(&call.func) || last_name(&call.func).is_some_and(is_exempt)
        }
        other => is_type(other),
    }
}

/// Such as `Optional[int]`.
pub fn is_type(expression: &Expr) -> bool {
    let Expr::Subscript(it) = expression else {
        return false;
    };
    match last_name(&it.value) {
        // `self.list[0]`, `dict["key"]` and `list[index]` look something up.
        Some("list" | "dict" | "tuple") => it.value.is_name_expr() && names_a_type(&it.slice),
        form => form.is_some_and(|name| TYPE_FORMS.contains(&name)),
    }
}

/// Whether what stands in the brackets of `list[…]` holds the name of a type.
fn names_a_type(argument: &Expr) -> bool {
    let is_a_type = |name: &str| {
        name.trim_start_matches('_').starts_with(char::is_uppercase)
            || BUILTIN_TYPES.contains(&name)
    };
    match argument {
        Expr::Tuple(it) => it.iter().any(names_a_type),
        Expr::BinOp(it) if it.op.is_bit_or() => names_a_type(&it.left) || names_a_type(&it.right),
        Expr::Subscript(it) => names_a_type(&it.value),
        other => last_name(other).is_some_and(is_a_type),
    }
}

/// How many of a call's first arguments come before its message: the field in `form.add_error("email", …)`.
pub fn arguments_before_the_message(function: &Expr) -> usize {
    usize::from(last_name(function) == Some("add_error"))
}

/// A call whose strings are for people to read.
pub fn makes_message(function: &Expr) -> bool {
    let is_flash = matches!(
        dotted(function).as_deref(),
        Some(["flash"] | ["messages", "success" | "info" | "warning"])
    );
    is_flash
        || last_name(function).is_some_and(|name| {
            ["Error", "Exception", "Warning"]
                .iter()
                .any(|ending| name.ends_with(ending))
                || ["warn", "error", "add_error", "print", "deprecated"].contains(&name)
                || name.contains("gettext")
                || TRANSLATORS.contains(&name)
        })
}

pub fn is_message(value: &Expr) -> bool {
    value
        .as_call_expr()
        .is_some_and(|call| makes_message(&call.func))
}

pub fn is_message_name(name: &str) -> bool {
    let last_word = name.rsplit('_').next().unwrap_or(name).to_ascii_lowercase();
    [
        "msg",
        "message",
        "help",
        "description",
        "doc",
        "epilog",
        "usage",
        "metavar",
        "hint",
    ]
    .contains(&last_word.as_str())
        || ["help_text", "verbose_name", "verbose_name_plural"].contains(&name)
}
