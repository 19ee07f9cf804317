//! Django projects that are tested with `manage.py test`. pytest is installed, but they do not use it.

use crate::support::project::*;
use crate::support::*;

const MANAGE: &str = "
import os, sys
from django.core.management import execute_from_command_line

if __name__ == '__main__':
    os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'settings')
    execute_from_command_line(sys.argv)
";
const SETTINGS: &str = "
SECRET_KEY = 'test'
INSTALLED_APPS = ['orders']
DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'real.sqlite3'}}
DEFAULT_AUTO_FIELD = 'django.db.models.AutoField'
";
const IN_A_FILE: &str = "DATABASES['default']['TEST'] = {'NAME': 'test.sqlite3'}\n";
const MODELS: &str = "
from django.db import models

class Order(models.Model):
    total = models.IntegerField()
";
const TESTS: &str = "
from django.test import TestCase, TransactionTestCase, tag
from lib import clamp
from orders.models import Order

class Flushed(TransactionTestCase):
    @tag('slow')
    def test_flushed(self):
        Order.objects.create(total=clamp(-5))
        self.assertEqual(Order.objects.get().total, 0)

class RolledBack(TestCase):
    @classmethod
    def setUpTestData(cls):
        Order.objects.create(total=clamp(-5))

    def test_rolled_back(self):
        self.assertEqual(Order.objects.get().total, 0)
";

/// A migration that makes a model with one field.
fn migration(model: &str, after: &str) -> String {
    format!(
        "
from django.db import migrations, models

class Migration(migrations.Migration):
    dependencies = [{after}]
    operations = [migrations.CreateModel('{model}', [
        ('id', models.AutoField(primary_key=True)), ('total', models.IntegerField()),
    ])]
"
    )
}

/// The clamp bug and its fix in a site that lies in `folder`, which is empty or ends in a slash.
fn site(folder: &str, more_settings: &str) -> Project {
    let files = [
        ("manage.py", MANAGE),
        ("settings.py", &format!("{SETTINGS}{more_settings}")),
        ("lib.py", BROKEN),
        ("orders/__init__.py", ""),
        ("orders/models.py", MODELS),
        ("orders/migrations/__init__.py", ""),
        ("orders/migrations/0001_order.py", &migration("Order", "")),
    ];
    let files = files.map(|(name, text)| (format!("{folder}{name}"), text));
    let project = Project::new(&files.each_ref().map(|(name, text)| (&**name, *text)));
    project.write(&[
        (&format!("{folder}lib.py"), FIXED),
        (&format!("{folder}orders/tests.py"), TESTS),
    ]);
    project
}

#[test]
fn tests_run_in_djangos_order_on_its_test_database() {
    for (folder, settings) in [("", ""), ("", IN_A_FILE), ("web/", "")] {
        let finished = site(folder, settings).pr(&[]);
        assert_eq!(finished.code, 0, "{}{}", finished.stdout, finished.stderr);
        assert_eq!(
            verdicts(&finished),
            "test_rolled_back=KILLED test_flushed=KILLED"
        );
        let id = format!("{folder}orders/tests.py::RolledBack::test_rolled_back");
        assert_eq!(finished.json()["tests"][0]["id"], id);
    }
}

#[test]
fn arguments_go_to_manage_py() {
    let project = site("", "");
    let finished = project.pr(&["--", "--exclude-tag=slow"]);
    assert_eq!(verdicts(&finished), "test_rolled_back=KILLED");
    let finished = project.pr(&["--", "orders", "--parallel=2"]);
    assert_eq!(
        verdicts(&finished),
        "test_rolled_back=KILLED test_flushed=KILLED"
    );
}

#[test]
fn the_projects_own_runner_surrounds_the_tests() {
    let runner = "
from django.test import override_settings
from django.test.runner import DiscoverRunner

class Runner(DiscoverRunner):
    def run_suite(self, suite, **options):
        with override_settings(LOWEST=0):
            return super().run_suite(suite, **options)
";
    let project = site("", &format!("{runner}TEST_RUNNER = 'settings.Runner'"));
    let tests = "
from django.conf import settings
from django.test import SimpleTestCase
from lib import clamp

class Settings(SimpleTestCase):
    def test_lowest(self):
        self.assertEqual(clamp(-5), settings.LOWEST)
";
    project.write(&[("orders/tests.py", tests)]);
    assert_eq!(verdicts(&project.pr(&[])), "test_lowest=KILLED");
}

#[test]
fn a_test_of_a_new_model_is_not_broken() {
    let project = site("", "");
    let refund = "\nclass Refund(models.Model):\n    total = models.IntegerField()\n";
    let tests = TESTS.replace("import Order", "import Order, Refund")
        + "
class Refunds(TestCase):
    def test_refund(self):
        self.assertEqual(Refund.objects.count(), 0)
";
    project.write(&[
        ("orders/models.py", &format!("{MODELS}{refund}")),
        (
            "orders/migrations/0002_refund.py",
            &migration("Refund", "('orders', '0001_order')"),
        ),
        ("orders/tests.py", &tests),
    ]);
    let finished = project.pr(&[]);
    assert_mentions(verdicts(&finished), "test_rolled_back=KILLED");
    let refund = &finished.json()["tests"][0];
    assert_mentions(&refund["id"], "test_refund");
    assert_eq!(refund["with_fix"], true, "{refund}");
    assert_eq!(refund["without_fix"], false, "{refund}");
}

#[test]
fn failing_for_want_of_a_new_field_shows_little() {
    let migration = "
from django.db import migrations, models

class Migration(migrations.Migration):
    dependencies = [('orders', '0001_order')]
    operations = [migrations.AddField('order', 'tip', models.IntegerField(default=0))]
";
    let tests = "
from django.test import TestCase
from orders.models import Order

class Tips(TestCase):
    def test_create(self):
        self.assertTrue(Order.objects.create(total=1, tip=2))

    def test_filter(self):
        self.assertFalse(Order.objects.filter(tip=2))
";
    let models = format!("{MODELS}    tip = models.IntegerField(default=0)\n");
    let project = site("", "");
    project.write(&[
        ("orders/models.py", &models),
        ("orders/migrations/0002_tip.py", migration),
        ("orders/tests.py", tests),
    ]);
    // Only mutants can judge such a test, and this run has no time for them.
    assert_eq!(
        verdicts(&project.pr(&[])),
        "test_create=REJECTED test_filter=REJECTED"
    );
}

#[test]
fn a_change_to_the_test_data_selects_the_tests_that_use_it() {
    let project = site("", "");
    let weaker = TESTS.replace("clamp(-5)", "clamp(0)");
    project.write(&[("lib.py", BROKEN), ("orders/tests.py", &weaker)]);
    project.commit("Add tests");
    let (before, after) = weaker.rsplit_once("clamp(0)").unwrap();
    let stronger = format!("{before}clamp(-5){after}");
    project.write(&[("lib.py", FIXED), ("orders/tests.py", &stronger)]);
    let finished = project.pr(&["--base", "HEAD"]);
    assert_eq!(verdicts(&finished), "test_rolled_back=KILLED");
}

#[test]
fn no_mutant_sees_the_rows_that_another_has_left() {
    // Nothing removes this test's row, so it passes only on a new database.
    let tests = "
from django.test import SimpleTestCase
from lib import double
from orders.models import Order

class Leaves(SimpleTestCase):
    databases = {'default'}

    def test_leaves_a_row(self):
        double(3)
        Order.objects.create(total=1)
        self.assertEqual(Order.objects.count(), 1)
";
    for settings in ["", IN_A_FILE] {
        let project = site("", settings);
        let code = "def double(n):\n    return n * 2\n";
        project.write(&[("lib.py", code), ("orders/tests.py", tests)]);
        let finished = project.check(&mut project.command(&["mutate", "--json", "lib.py"]));
        let report = finished.json();
        let mutants = report["mutants"].as_array().unwrap();
        assert!(mutants.len() > 1, "{report}");
        assert!(
            mutants.iter().all(|it| it["status"] == "survived"),
            "{report}"
        );
    }
}

#[test]
fn settings_that_need_a_hidden_variable_name_it() {
    let project = site("", "import os\nSECRET_KEY = os.environ['SITE_KEY']\n");
    let finished = run(project.command(&["pr"]).env("SITE_KEY", "swordfish"));
    assert_mentions(&finished.stderr, "--env SITE_KEY");
    assert!(!finished.stderr.contains("swordfish") && !finished.stderr.contains("pytest"));
}
