<?xml version="1.0" encoding="UTF-8"?>
<eventReceiver name="building" xmlns="http://wso2.org/carbon/eventreceiver">
  <from eventAdapterType="http"/>
  <mapping type="xml" customMapping="enable" parentXpath="/b:report/b:sensors">
    <xpathDefinition prefix="b" namespace="urn:example:building"/>
    <property>
      <from xpath="//b:sensor/@serial"/>
      <to name="meta_serial" type="long"/>
    </property>
    <property>
      <from xpath="//b:room"/>
      <to name="room" type="string"/>
    </property>
    <property>
      <from xpath="//b:temperature"/>
      <to name="celsius" type="double"/>
    </property>
    <property>
      <from xpath="//b:battery"/>
      <to name="onBattery" type="bool" default="false"/>
    </property>
  </mapping>
  <to streamName="sensor.reading" version="1.0.0"/>
</eventReceiver>
