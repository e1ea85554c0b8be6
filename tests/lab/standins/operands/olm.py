"""Stand-in for OLM, and for the NFD operator that it installs.

A Subscription gets an InstallPlan for its starting version, and once that is installed, for its channel's next. A plan
installs nothing until it is approved, nor in a namespace that hasn't exactly one OperatorGroup.
"""

import json
import time

import api
from idle import stay_healthy

OLM = "/apis/operators.coreos.com/v1alpha1"
MARKETPLACE = "namespaces/openshift-marketplace"


def bundle(package):
    return json.loads(api.get(f"/api/v1/{MARKETPLACE}/configmaps/{package}")["data"]["bundle"])


def create(entries, namespace):
    for folder, body in json.loads(json.dumps(entries).replace("@NAMESPACE@", namespace)):
        api.apply(folder, body)


def resource(kind, name, **content):
    return {"apiVersion": "operators.coreos.com/v1alpha1", "kind": kind, "metadata": {"name": name}, **content}


def next_version(subscription):
    spec, installed = subscription["spec"], subscription.get("status", {}).get("installedCSV")
    manifest = api.get(f"/apis/packages.operators.coreos.com/v1/{MARKETPLACE}/packagemanifests/{spec['name']}")
    (channel,) = [each for each in manifest["status"]["channels"] if each["name"] == spec["channel"]]
    if not installed:
        return spec.get("startingCSV") or channel["currentCSV"]
    return channel["currentCSV"] if channel["currentCSV"] != installed else None


def reconcile(subscription):
    namespace, name = subscription["metadata"]["namespace"], subscription["metadata"]["name"]
    folder, csv = f"{OLM}/namespaces/{namespace}", next_version(subscription)
    if not csv or len(api.get(f"/apis/operators.coreos.com/v1/namespaces/{namespace}/operatorgroups")["items"]) != 1:
        return
    plans = {each["metadata"]["name"]: each for each in api.get(f"{folder}/installplans")["items"]}
    plan = f"install-{csv}"
    if plan not in plans:
        spec = {
            "clusterServiceVersionNames": [csv],
            "approved": subscription["spec"].get("installPlanApproval") != "Manual",
        }
        api.apply(
            f"{folder}/installplans", resource("InstallPlan", plan, spec=spec, status={"phase": "RequiresApproval"})
        )
        api.patch(f"{folder}/subscriptions/{name}", {"status": {"installPlanRef": {"name": plan}, "currentCSV": csv}})
    elif plans[plan]["spec"]["approved"]:
        contents = bundle(subscription["spec"]["name"])
        create(contents["objects"], namespace)
        version = resource("ClusterServiceVersion", csv, status={"phase": "Succeeded"})
        version["metadata"]["annotations"] = {"alm-examples": json.dumps(contents["examples"])}
        api.apply(f"{folder}/clusterserviceversions", version)
        api.patch(f"{folder}/installplans/{plan}", {"status": {"phase": "Complete"}})
        api.patch(f"{folder}/subscriptions/{name}", {"status": {"installedCSV": csv}})


def start_nfd(instance):
    """A worker that labels by class alone gives the operator nothing, so none is started."""
    if "vendor" in instance["spec"]["workerConfig"]["configData"]:
        create(bundle("nfd")["operands"], instance["metadata"]["namespace"])


stay_healthy()
has_nfd = False
while True:
    try:
        for each in api.get(f"{OLM}/subscriptions")["items"]:
            reconcile(each)
        for each in [] if has_nfd else api.get("/apis/nfd.openshift.io/v1/nodefeaturediscoveries")["items"]:
            start_nfd(each)
            has_nfd = True
    except OSError as error:
        print(f"Reconciler error: {error}")
    time.sleep(1)
